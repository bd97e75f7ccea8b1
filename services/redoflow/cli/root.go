package cli

import "github.com/spf13/cobra"

// commands holds the constructor of each command. A command's file adds its own.
var commands []func(*app) *cobra.Command

func register(constructors ...func(*app) *cobra.Command) {
	commands = append(commands, constructors...)
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "redoflow",
		Short: "Keep Kafka topics, a MySQL mirror and interface files in step with an Oracle database",
		Example: `  redoflow demo                         see a built-in pipeline run
  redoflow check -c redoflow.yaml       check settings, rules and connections
  redoflow run -c redoflow.yaml         run all services in one process`,
		Version:       Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.addLogFlags(root)
	for _, newCommand := range commands {
		root.AddCommand(newCommand(a))
	}
	return root
}
