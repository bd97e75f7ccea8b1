package cli

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoflow/redoflow/libs/observe"
	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/stream"
)

// completeTable offers a shell the running pipeline's tables, or nothing if they cannot be had at once.
func (a *app) completeTable(command *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	s, err := settings.Load(a.settingsFile)
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
	defer cancel()
	p, err := stream.Attach(ctx, s, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer p.Close()
	for _, name := range observe.Tables(p) {
		if strings.HasPrefix(strings.ToUpper(name.String()), strings.ToUpper(typed)) {
			names = append(names, name.String())
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
