// Command redoflow-sim is redoflow for tests: its Oracle URLs lead to an oraclesim.Server.
package main

import (
	"os"

	"github.com/redoflow/redoflow/libs/oracle/oraclesim"
	"github.com/redoflow/redoflow/services/redoflow/cli"
)

func main() { os.Exit(cli.Main(cli.WithOracleDriver(oraclesim.Dial))) }
