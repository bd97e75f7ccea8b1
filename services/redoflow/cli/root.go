package cli

import "github.com/spf13/cobra"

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
	return root
}
