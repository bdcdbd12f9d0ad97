package localcluster_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/registry"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestInstallFromReleasesChecksTheSums(t *testing.T) {
	// This PATH has neither micromamba nor the programs to install.
	tools := t.TempDir()
	for _, name := range []string{"uname", "sed", "mktemp", "rm", "curl", "sha256sum", "cut", "grep", "tar", "gzip", "mkdir", "install"} {
		path, err := exec.LookPath(name)
		if err != nil || runtime.GOOS != "linux" {
			t.Skipf("downloading needs Linux and %s", name)
		}
		require.NoError(t, os.Symlink(path, filepath.Join(tools, name)))
	}

	server := registry.Start(t)
	binaries := "v1.34.3/bin/linux/" + runtime.GOARCH + "/"
	etcd := "etcd-v3.6.5-linux-" + runtime.GOARCH
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kubectl"} {
		server.Put(binaries+name, []byte(name))
		server.Put(binaries+name+".sha256", fmt.Appendf(nil, "%x", sha256.Sum256([]byte(name))))
	}
	archive := registry.Archive(t, map[string]string{etcd + "/etcd": "etcd"})
	server.Put("v3.6.5/"+etcd+".tar.gz", archive)
	server.Put("v3.6.5/SHA256SUMS", fmt.Appendf(nil, "0000  other.zip\n%x  %s.tar.gz\n", sha256.Sum256(archive), etcd))

	install := func(dir string) (string, error) {
		command := exec.Command(filepath.Join(scope.Root(t), "hack", "install-cluster.sh"), dir)
		command.Env = []string{"PATH=" + tools, "KUBERNETES_RELEASES=" + server.URL, "ETCD_RELEASES=" + server.URL}
		output, err := command.CombinedOutput()
		return string(output), err
	}

	dir := t.TempDir()
	output, err := install(dir)
	require.NoError(t, err, output)
	assert.Equal(t, "etcd kubectl", scope.ReadFile(t, dir, "bin/etcd")+" "+scope.ReadFile(t, dir, "bin/kubectl"))

	server.Put(binaries+"kubectl", []byte("damaged"))
	dir = t.TempDir()
	output, err = install(dir)
	require.Error(t, err)
	assert.Contains(t, output, "kubectl does not match its published checksum")
	assert.NoDirExists(t, filepath.Join(dir, "bin"))
}
