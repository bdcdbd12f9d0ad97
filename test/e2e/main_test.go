// Package e2e_test runs the flotilla binary against a real API server and real git.
//
// The tests share one cluster. Each has a control plane, a controller and a repository of its own.
package e2e_test

import (
	"flag"
	"os"
	"sync"
	"testing"

	"github.com/flotilla-cd/flotilla/test/fakecloud"
	"github.com/flotilla-cd/flotilla/test/forge"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

var (
	binary  string
	cluster *localcluster.Cluster
	// remoteCluster is a second API server, started when a test first asks for it.
	remoteCluster func() *localcluster.Cluster
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "6")
	code := 1
	ok := scope.Run(func(t scope.T) {
		binary = harness.Build(t)
		cluster = localcluster.Start(t)
		remoteCluster = sync.OnceValue(func() *localcluster.Cluster { return localcluster.Start(t) })
		scope.Check(t, os.Setenv("GITHUB_TOKEN", forge.Token))
		fakecloud.Start(t)
		installCredentialHelper(t)
		code = m.Run()
	})
	if !ok {
		code = 1
	}
	os.Exit(code)
}
