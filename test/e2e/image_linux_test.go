package e2e_test

import (
	"archive/tar"
	"errors"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// unpackedImage is the file system of a pod's containers.
type unpackedImage struct {
	w      *world
	root   string
	config v1.Config
}

func (w *world) unpackImage() *unpackedImage {
	dir := w.TempDir()
	pack := exec.CommandContext(w.Context(), "go", "run", "./hack/image", "-binary", binary, "-out", filepath.Join(dir, "image"),
		"-certificates", scope.WriteFile(w, dir, "authorities.crt", string(w.cluster.Config.CAData)))
	pack.Dir = scope.Root(w)
	output, err := pack.CombinedOutput()
	require.NoError(w, err, string(output))

	index := must(layout.ImageIndexFromPath(filepath.Join(dir, "image")))
	image := must(index.Image(must(index.IndexManifest()).Manifests[0].Digest))
	unpacked := &unpackedImage{w: w, root: filepath.Join(dir, "root"), config: must(image.ConfigFile()).Config}
	layers := mutate.Extract(image)
	defer layers.Close()
	for entries := tar.NewReader(layers); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(w, err)
		unpacked.add(header.Name, header.FileInfo().Mode(), string(must(io.ReadAll(entries))))
	}

	// A container runtime mounts /proc and /dev. These are all that the binary needs of them.
	unpacked.add("dev/null", 0o666, "")
	unpacked.add("proc/self", os.ModeDir|0o755, "")
	require.NoError(w, os.Symlink(unpacked.config.Entrypoint[0], filepath.Join(unpacked.root, "proc/self/exe")))
	return unpacked
}

func (u *unpackedImage) add(name string, mode os.FileMode, content string) {
	path := filepath.Join(u.root, name)
	require.NoError(u.w, os.MkdirAll(filepath.Dir(path), 0o755))
	if mode.IsDir() {
		require.NoError(u.w, os.MkdirAll(path, 0o755))
	} else {
		require.NoError(u.w, os.WriteFile(path, []byte(content), 0o600))
	}
	require.NoError(u.w, os.Chmod(path, mode))
}

// command sees nothing but the image. Without root, a user namespace gives it the user's number.
func (u *unpackedImage) command(user int, env []string, words ...string) *exec.Cmd {
	attributes := &syscall.SysProcAttr{Chroot: u.root, Credential: &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}}
	if os.Geteuid() != 0 {
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getegid(), Size: 1}}
		attributes.Credential.NoSetGroups = true
	}
	// The list is never nil, which would pass on the test's own environment.
	env = append([]string{"HOME=/"}, slices.Concat(u.config.Env, env)...)
	return &exec.Cmd{Path: words[0], Args: words, Dir: "/", Env: env, SysProcAttr: attributes}
}

func (u *unpackedImage) start(command *exec.Cmd) {
	log := must(os.Create(filepath.Join(u.w.TempDir(), "log")))
	command.Stderr = log
	require.NoError(u.w, command.Start())
	u.w.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		assert.NoError(u.w, command.Wait())
		_ = log.Close()
		if u.w.Failed() {
			u.w.Log(scope.ReadFile(u.w, log.Name()))
		}
	})
}

// TestTheImageRunsAsItsPodWould plays the kubelet's part for the chart's Deployment, with one plugin.
func TestTheImageRunsAsItsPodWould(t *testing.T) {
	w := newIdleWorld(t)
	_, deployment := w.chartObjects(productionValues)
	pod := deployment.Spec.Template.Spec
	pod.PriorityClassName = ""
	w.plane.apply(w.inline(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]string{"name": "own"}, "spec": pod}))
	image := w.unpackImage()
	user := must(strconv.Atoi(image.config.User))
	assert.EqualValues(t, user, *pod.SecurityContext.RunAsUser)

	copier, controller, sidecar := pod.InitContainers[0], pod.Containers[0], pod.Containers[1]
	image.add(copier.VolumeMounts[0].MountPath, os.ModeDir|0o777, "")
	image.add(sidecar.VolumeMounts[1].MountPath, os.ModeDir|0o777, "")
	output, err := image.command(user, nil, slices.Concat(image.config.Entrypoint, copier.Args)...).CombinedOutput()
	if os.Geteuid() != 0 && errors.Is(err, os.ErrPermission) {
		t.Skip("this needs root, or user namespaces")
	}
	require.NoError(t, err, string(output))

	// The image has no shell, so the plugin's command is the binary itself.
	image.add(sidecar.VolumeMounts[2].MountPath+"/plugin.yaml", 0o644, `{kind: ConfigManagementPlugin, metadata: {name: own},
  spec: {discover: {fileName: input.txt}, generate: {command: [/flotilla, manifests, input.txt, --repo, "`+w.repo.URL+`=.."]}}}`)
	image.start(image.command(int(*sidecar.SecurityContext.RunAsUser), nil, sidecar.Command...))

	token := w.cluster.Kubectl(t, "", "create", "token", "flotilla", "-n", w.plane.namespace)
	image.add(controller.VolumeMounts[2].MountPath+"/token", 0o644, strings.TrimSpace(token))
	image.add(controller.VolumeMounts[2].MountPath+"/ca.crt", 0o644, string(w.cluster.Config.CAData))
	server := must(url.Parse(w.cluster.Config.Host))
	env := []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	env = append(env, environmentOf(controller, "own", w.plane.namespace)...)
	args := strings.Fields(strings.ReplaceAll(strings.Join(controller.Args, " "), "$(POD_NAMESPACE)", w.plane.namespace))
	args = append(args, "--metrics-bind-address=0", "--health-probe-bind-address=0", "--webhook-bind-address=0")
	image.start(image.command(user, env, slices.Concat(image.config.Entrypoint, args)...))

	w.deploy("plain", files{"plain/kustomization.yaml": "resources: [c.yaml]", "plain/c.yaml": configMap("plain", "1")})
	w.deploy("plugged", files{"plugged/input.txt": application("inner"), "inner/c.yaml": configMap("plugged", "2")})
	assert.Equal(t, []string{"1", "2"}, []string{w.value("plain"), w.value("plugged")})
}

func environmentOf(container corev1.Container, name, namespace string) []string {
	fields := map[string]string{"metadata.name": name, "metadata.namespace": namespace}
	var env []string
	for _, variable := range container.Env {
		if variable.ValueFrom != nil {
			variable.Value = fields[variable.ValueFrom.FieldRef.FieldPath]
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}
