// Command signpost keeps a Kubernetes cluster reachable by name.
package main

import (
	"os"

	"github.com/signpost-dev/signpost/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
