// Command sluice runs and inspects batches. The one file also holds the
// embedded stack and its functions.
package main

import (
	"os"

	"github.com/sluice/sluice/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
