// Package localcluster starts a real control plane on loopback: etcd,
// kube-apiserver and kube-controller-manager. No kubelet runs, so no pod does.
package localcluster

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// Cluster is a running control plane, with Flotilla's CRDs.
type Cluster struct {
	// Config, Client and the file Kubeconfig are an admin's.
	Config     *rest.Config
	Client     client.Client
	Kubeconfig string

	plane    *envtest.ControlPlane
	auditLog string
}

// Program finds one of the control plane's programs, or kubectl.
func Program(t scope.T, name string) string {
	t.Helper()
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is neither in KUBEBUILDER_ASSETS nor on PATH: run this through make, which installs it", name)
	}
	return path
}

// Start runs a cluster until the scope ends.
func Start(t scope.T) *Cluster {
	log.SetLogger(logr.Discard())
	dir := t.TempDir()
	c := &Cluster{auditLog: filepath.Join(dir, "audit.log")}
	environment := &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
		CRDDirectoryPaths:        crdPaths(t),
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
	}

	c.plane = &environment.ControlPlane
	c.plane.Etcd = &envtest.Etcd{Path: Program(t, "etcd")}
	c.plane.KubectlPath = Program(t, "kubectl")
	c.plane.GetAPIServer().Path = Program(t, "kube-apiserver")
	c.plane.GetAPIServer().Configure().
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("audit-policy-file", scope.WriteFile(t, dir, "audit-policy.yaml", auditPolicy)).
		Set("audit-log-path", c.auditLog).
		Set("audit-log-maxsize", "100000")

	t.Cleanup(func() { scope.Check(t, environment.Stop()) })
	var err error
	c.Config, err = environment.Start()
	scope.Check(t, err)
	c.Config.QPS = -1
	c.Config.WarningHandlerWithContext = rest.NoWarnings{}
	c.Kubeconfig = scope.WriteFile(t, dir, "kubeconfig", string(environment.KubeConfig))

	kinds := runtime.NewScheme()
	scope.Check(t, scheme.AddToScheme(kinds))
	scope.Check(t, v1alpha1.AddToScheme(kinds))
	scope.Check(t, flotilla.AddToScheme(kinds))
	c.Client, err = client.New(c.Config, client.Options{Scheme: kinds})
	scope.Check(t, err)

	// The controller manager starts after the CRDs are in, because the garbage collector looks for new kinds only twice a minute.
	scope.StartProcess(t, Program(t, "kube-controller-manager"),
		"--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=garbagecollector,namespace,clusterrole-aggregation,pvc-protection",
		"--kube-api-qps=500", "--kube-api-burst=1000")
	return c
}

// crdPaths lets the files in TEST_CRDS, such as Argo CD's own CRDs, take the place of those of the same kind.
func crdPaths(t scope.T) []string {
	return append([]string{filepath.Join(scope.Root(t), "config", "crd")}, filepath.SplitList(os.Getenv("TEST_CRDS"))...)
}

// User is an identity with no rights of its own, whose requests are audited.
type User struct {
	Name, Kubeconfig string
	Config           *rest.Config
}

// AddUser makes a user that logs in with a certificate.
func (c *Cluster) AddUser(t scope.T, name string) User {
	adding.Lock()
	defer adding.Unlock()
	user, err := c.plane.AddUser(envtest.User{Name: name, Groups: []string{auditedGroup}}, &rest.Config{})
	scope.Check(t, err)
	kubeconfig, err := user.KubeConfig()
	scope.Check(t, err)
	return User{Name: name, Config: user.Config(), Kubeconfig: scope.WriteFile(t, t.TempDir(), "kubeconfig", string(kubeconfig))}
}

// adding guards envtest's certificate authority.
var adding sync.Mutex

// Kubectl runs kubectl as the admin, with the input on its standard input, and gives its output.
func (c *Cluster) Kubectl(t scope.T, input string, args ...string) string {
	t.Helper()
	common := []string{"--kubeconfig", c.Kubeconfig, "--cache-dir", filepath.Join(filepath.Dir(c.Kubeconfig), "cache")}
	command := exec.CommandContext(t.Context(), c.plane.KubectlPath, append(common, args...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// Apply applies YAML documents server-side, as the admin. Those without a namespace get the one given.
func (c *Cluster) Apply(t scope.T, namespace, documents string) {
	t.Helper()
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(documents), 4096)
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		scope.Check(t, err)
		if len(object.Object) == 0 {
			continue
		}

		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		configuration := client.ApplyConfigurationFromUnstructured(object)
		scope.Check(t, c.Client.Apply(t.Context(), configuration, client.FieldOwner("admin"), client.ForceOwnership))
	}
}
