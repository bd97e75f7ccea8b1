package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/services/capture/logminer"
)

func init() { register(newDumpCommand) }

func newDumpCommand(a *app) *cobra.Command {
	var export logminer.Export
	command := &cobra.Command{
		Use:   "dump --from-scn A [--to-scn B] DIR",
		Short: "Export a range of redo, to try rules or report a problem without the database",
		Long: `Writes the definitions and the redo of the captured tables into a new folder, which ` + "`redoflow decode`" + ` and
` + "`source: {dump: DIR}`" + ` read. Transactions that were open at the first SCN are included from their start.

The folder holds your data. Look through it before you send it to anyone.`,
		Example: "  redoflow dump --from-scn 48213000 --to-scn 48214000 ./problem\n  redoflow decode ./problem",
		Args: cobra.MatchAll(oneArg("folder"), func(*cobra.Command, []string) error {
			switch {
			case export.From == 0 || max(export.From, export.To) > math.MaxInt64:
				return errors.New("--from-scn needs an SCN, such as SELECT TIMESTAMP_TO_SCN(SYSDATE - 1/24) FROM DUAL gives")
			case export.To != 0 && export.To < export.From:
				return errors.New("--to-scn is below --from-scn")
			}
			return nil
		}),
	}
	command.Flags().Uint64Var(&export.From, "from-scn", 0, "the first `SCN`")
	command.Flags().Uint64Var(&export.To, "to-scn", 0, "the last `SCN` (default: the newest redo)")
	command.Flags().BoolVar(&export.Snapshot, "snapshot", false, "add every row of the tables as of the start, if Oracle still has the undo")
	return a.withSettings(command, func(command *cobra.Command, args []string, s *settings.Settings) error {
		source, err := logminer.OpenSource(s, a.logger(command))
		if err != nil {
			return err
		}
		export.Dir = args[0]
		done, err := source.Export(command.Context(), export)
		if err != nil {
			return err
		}
		for _, name := range done.Redefined {
			fmt.Fprintf(command.ErrOrStderr(), "warning: %s may have had DDL since SCN %d; schema.sql shows it as it is today, so undo that DDL there\n", name, export.From)
		}
		fmt.Fprintf(command.OutOrStdout(), "%s: SCNs %d to %d, tables: %d, redo rows: %d\n", export.Dir, export.From, done.To, done.Tables, done.Rows)
		return nil
	})
}
