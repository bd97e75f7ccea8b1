package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// noArgs is cobra.NoArgs, which would call a stray word an unknown command.
func noArgs(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if command.Flags().Lookup("config") != nil && (strings.HasSuffix(args[0], ".yaml") || strings.HasSuffix(args[0], ".yml")) {
		return fmt.Errorf("put -c before the settings file: %s -c %s", command.CommandPath(), args[0])
	}
	return fmt.Errorf("%s takes only flags, and %q is not one", command.Name(), args[0])
}

// oneArg is cobra.ExactArgs(1) with a message that says what the argument is.
func oneArg(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("%s takes one %s, and was given %d: %q", command.Name(), what, len(args), args)
		}
		return someArgs(what)(command, args)
	}
}

// someArgs is oneArg for a command that also takes several.
func someArgs(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			example, _, _ := strings.Cut(strings.TrimSpace(command.Example), "\n")
			return fmt.Errorf("%s needs a %s, as in: %s", command.Name(), what, example)
		}
		return nil
	}
}
