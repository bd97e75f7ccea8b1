package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redoflow/redoflow/libs/rules"
	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/suggest"
	"github.com/redoflow/redoflow/libs/table"
	"github.com/redoflow/redoflow/services/capture/logminer"
	"github.com/redoflow/redoflow/services/mirror"
)

func init() { register(newCompareCommand) }

func newCompareCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "compare [TABLE]...",
		Short: "Prove that the mirror equals the rules applied to the source",
		Long: `Compares each mirror table with the rules applied to the source at one SCN, while changes flow, and lists the keys
that differ. A TABLE is a target's OWNER.TABLE, and may hold *; with none, all are compared. It exits 1 if any differs.
With a dump, it compares the mirror with the dump's end. It is not available with source.query, which has no SCN.`,
		Example: `  redoflow compare
  redoflow compare CRM.ORDERS --limit 1000 --json`,
	}
	var c comparer
	command.Flags().IntVar(&c.limit, "limit", 100, "list at most this many `rows` of each table")
	command.Flags().BoolVar(&c.json, "json", false, "print a JSON line for each table")
	return a.withSettings(command, func(command *cobra.Command, args []string, s *settings.Settings) error {
		c.settings, c.log, c.out = s, a.logger(command), command.OutOrStdout()
		if c.limit < 1 {
			return usageError{errors.New("--limit must be at least 1")}
		}
		for _, arg := range args {
			pattern, err := table.ParsePattern(arg)
			if err != nil {
				return usageError{err}
			}
			c.patterns = append(c.patterns, pattern)
		}
		if s.Source.Query != nil {
			return s.Errorf("source", "compare needs an SCN, which source.query lacks; `redoflow resnapshot` loads a doubtful table anew")
		}
		if err := mirror.Check(command.Context(), s, nil); err != nil {
			return err
		}
		if s.Source.Dump != "" {
			return c.withDump(command.Context())
		}
		return c.withOracle(command.Context())
	})
}

type comparer struct {
	settings *settings.Settings
	log      *slog.Logger
	out      io.Writer
	patterns []table.Pattern
	limit    int
	json     bool
}

func (c *comparer) withOracle(ctx context.Context) error {
	source, err := logminer.OpenSource(c.settings, c.log)
	if err != nil {
		return err
	}
	file, err := rules.Load(c.settings)
	if err != nil {
		return err
	}
	if _, err := file.LoadLookups(ctx, c.settings); err != nil {
		return err
	}
	pipeline, err := stream.Attach(ctx, c.settings, c.log)
	if err != nil {
		return err
	}
	defer pipeline.Close()
	return c.compareAll(ctx, pipeline, func(name table.Name) (*mirror.Comparison, error) {
		return mirror.Compare(ctx, c.settings, pipeline, c.log, name, c.limit, func(ctx context.Context) (*mirror.Original, error) {
			view, err := source.View(ctx, pipeline, file.Source(name))
			if err != nil {
				return nil, err
			}
			plan, err := file.Compile(view.Def, name)
			if err != nil {
				return nil, err
			}
			return originalOf(view, plan), nil
		})
	})
}

func originalOf(view *logminer.View, plan *rules.Plan) *mirror.Original {
	rows := func(ctx context.Context) iter.Seq2[table.Row, error] {
		return func(yield func(table.Row, error) bool) {
			for row, err := range view.Rows(ctx) {
				if err == nil {
					row, err = plan.Row(row, view.Cut)
				}
				if (row != nil || err != nil) && !yield(row, err) {
					return
				}
			}
		}
	}
	return &mirror.Original{Def: plan.Target, SCN: view.SCN, Clock: view.Cut, Unknown: plan.ClockColumns(), Rows: rows}
}

// withDump runs the dump through capture and the rules once more, on a broker of its own.
func (c *comparer) withDump(ctx context.Context) error {
	alone := *c.settings
	alone.Kafka.Brokers, alone.Registry, alone.HTTP.Listen, alone.Mirror, alone.Files = nil, settings.Registry{}, "", nil, nil
	replay := process{settings: &alone, log: c.log, stages: stream.Stages(&alone)}
	return replay.runToEnd(ctx, func(ctx context.Context, pipeline *stream.Pipeline) error {
		return c.compareAll(ctx, pipeline, func(name table.Name) (*mirror.Comparison, error) {
			return mirror.Compare(ctx, c.settings, nil, c.log, name, c.limit, func(ctx context.Context) (*mirror.Original, error) {
				return mirror.Replay(ctx, pipeline, name)
			})
		})
	})
}

// compareAll goes on after a table that cannot be compared.
func (c *comparer) compareAll(ctx context.Context, pipeline *stream.Pipeline, compare func(table.Name) (*mirror.Comparison, error)) error {
	names, err := c.chosen(ctx, pipeline)
	if err != nil {
		return err
	}
	var failures []error
	differs := false
	for _, name := range names {
		comparison, err := compare(name)
		if ctx.Err() != nil {
			return errors.New("interrupted before every table was compared")
		}
		if err == nil {
			differs, err = differs || len(comparison.Differences) > 0, c.print(comparison)
		}
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil || !differs {
		return err
	}
	return errReported
}

func (c *comparer) chosen(ctx context.Context, pipeline *stream.Pipeline) (chosen []table.Name, err error) {
	var present []table.Name
	for _, name := range pipeline.Tables(stream.Out) {
		head, err := pipeline.Latest(ctx, stream.Out, name)
		if err != nil {
			return nil, err
		}
		if !head.Mark.Dropped && !head.Mark.Retired {
			present = append(present, name)
		}
	}
	if len(present) == 0 {
		return nil, fmt.Errorf("the pipeline %s has no table to compare", c.settings.Name)
	}
	if len(c.patterns) == 0 {
		return present, nil
	}
	for _, pattern := range c.patterns {
		if !slices.ContainsFunc(present, pattern.Matches) {
			var spelled []string
			for _, name := range present {
				spelled = append(spelled, name.Quoted())
			}
			return nil, fmt.Errorf("no target table matches %s%s", pattern, suggest.DidYouMean(pattern.String(), spelled))
		}
	}
	return slices.DeleteFunc(present, func(name table.Name) bool {
		return !slices.ContainsFunc(c.patterns, func(pattern table.Pattern) bool { return pattern.Matches(name) })
	}), nil
}

func (c *comparer) print(result *mirror.Comparison) error {
	if c.json {
		return json.NewEncoder(c.out).Encode(result)
	}
	verdict := fmt.Sprintf("equal, %d rows", result.SourceRows)
	if len(result.Differences) > 0 {
		verdict = fmt.Sprintf("DIFFERENT, %d rows in the source and %d in the mirror", result.SourceRows, result.MirrorRows)
	}
	if result.SCN != 0 {
		verdict += fmt.Sprintf(", at SCN %d", result.SCN)
	}
	if len(result.Uncompared) > 0 {
		verdict += "; not compared, as they depend on when a row changed: " + strings.Join(result.Uncompared, ", ")
	}
	fmt.Fprintf(c.out, "%s: %s\n", result.Table.Quoted(), verdict)
	for _, difference := range result.Differences {
		line := fmt.Sprintf("  %-7s %s", difference.Kind, difference.Key)
		if len(difference.Columns) > 0 {
			line += " in " + strings.Join(difference.Columns, ", ")
		}
		fmt.Fprintln(c.out, line)
	}
	if result.More {
		fmt.Fprintln(c.out, "  and more")
	}
	return nil
}
