package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/stream"
)

func init() { register(newServeCommand) }

func newServeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "serve capture|transform|mirror|files|verify",
		Short: "Run one service until SIGTERM",
		Long: `Runs one service until SIGTERM, and waits out any outage.
Replicas of a service share its tables. Of several capture replicas, one works and the others stand by.`,
		Example: `  redoflow serve capture -c redoflow.yaml
  redoflow serve mirror -c redoflow.yaml --listen :8080 --log-json`,
		ValidArgs: []string{"capture", "transform", "mirror", "files", "verify"},
		Args: cobra.MatchAll(oneArg("service"), func(command *cobra.Command, args []string) error {
			if !slices.Contains(command.ValidArgs, args[0]) {
				return fmt.Errorf("there is no service %q; the services are %s, and `redoflow run` runs them all", args[0], strings.Join(command.ValidArgs, ", "))
			}
			return nil
		}),
	}
	listen := addListenFlag(command)
	return a.withSettings(command, func(command *cobra.Command, args []string, s *settings.Settings) error {
		stage, log := stream.Stage(args[0]), a.logger(command)
		if len(s.Kafka.Brokers) == 0 {
			return s.Errorf("kafka.brokers", "missing; separate services meet through Kafka, so name yours, or use `redoflow run`, which embeds a broker")
		}
		if !slices.Contains(stream.Stages(s), stage) {
			section := map[stream.Stage]string{stream.Mirror: "mirror", stream.Files: "files", stream.Verify: "files"}[stage]
			return s.Errorf(section, "missing; `serve %s` needs this section", stage)
		}
		log.Info("starting", "pipeline", s.Name, "service", stage, "version", Version)
		return process{settings: s, log: log, stages: []stream.Stage{stage}, listen: *listen}.run(command.Context())
	})
}
