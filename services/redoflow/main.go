// Command redoflow keeps Kafka topics, a MySQL mirror and interface files in step with an Oracle database.
package main

import (
	"os"

	"github.com/redoflow/redoflow/services/redoflow/cli"
)

func main() { os.Exit(cli.Main()) }
