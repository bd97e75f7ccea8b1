package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoflow/redoflow/libs/observe"
	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/stream"
)

func init() { register(newTailCommand) }

func newTailCommand(a *app) *cobra.Command {
	var options tailOptions
	command := &cobra.Command{
		Use:   "tail TABLE",
		Short: "Print a table's changes as they arrive",
		Long: `Prints a table's last changes, and then each new one, until you interrupt it or the source ends.

An update shows the key and the columns that changed. Long values are cut short, except with --json.`,
		Example:           "  redoflow tail CRM.ORDERS\n  redoflow tail CRM.ORDERS --raw -n 1000 --no-follow --json",
		Args:              oneArg("table"),
		ValidArgsFunction: a.completeTable,
	}
	command.Flags().Uint32VarP(&options.lines, "lines", "n", 10, "start with this `number` of earlier changes")
	command.Flags().BoolVar(&options.raw, "raw", false, "show the source table's changes, before the rules")
	command.Flags().BoolVar(&options.json, "json", false, "print each change whole, as a line of JSON")
	command.Flags().BoolVar(&options.noFollow, "no-follow", false, "end at the last change that is there now")
	return a.withPipeline(command, options.run)
}

type tailOptions struct {
	lines               uint32
	raw, json, noFollow bool
}

func (o *tailOptions) run(command *cobra.Command, args []string, s *settings.Settings, p *stream.Pipeline) error {
	topics := stream.Out
	if o.raw {
		topics = stream.Raw
	}
	name, err := observe.FindTable(args[0], p.Tables(topics))
	if err != nil {
		if slices.Contains(p.Tables(stream.Raw), name) {
			return fmt.Errorf("%s is a source table with no target of that name; add --raw, or name its target, which `redoflow status` shows", name)
		}
		return err
	}
	feed, ctx := p.OpenFeed(topics, name), command.Context()
	defer feed.Close()
	if err = feed.Rewind(ctx, int64(o.lines)); err == nil {
		err = o.follow(ctx, feed, command.OutOrStdout(), s.Timezone.Location())
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (o *tailOptions) follow(ctx context.Context, feed *stream.Feed, out io.Writer, zone *time.Location) error {
	buffered := bufio.NewWriter(out)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	for {
		batch, err := feed.Next(ctx)
		if err != nil {
			return err
		}
		for i := range batch.Events {
			if !o.json {
				fmt.Fprintln(buffered, observe.DescribeChange(batch.Def, &batch.Events[i], zone))
			} else if err := lines.Encode(observe.ChangeOf(batch.Def, &batch.Events[i], zone)); err != nil {
				return err
			}
		}
		if err := buffered.Flush(); err != nil || batch.Progress.Final || (o.noFollow && !batch.More) {
			return err
		}
	}
}
