// Flotilla deploys the apps in a git repository to Kubernetes.
package main

import (
	"os"

	"github.com/flotilla-cd/flotilla/internal/cli"
)

func main() { os.Exit(cli.Main()) }
