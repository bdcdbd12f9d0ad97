// Command demo shows Flotilla at work on a local control plane.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	apps     = "apps/"
	patience = 2 * time.Minute
)

type demo struct {
	t          scope.T
	binary     string
	cluster    *localcluster.Cluster
	git        *gitserver.Server
	repo       *gitserver.Repo
	controller *harness.Controller
}

func main() {
	once := flag.Bool("once", false, "exit at the end, rather than stay up")
	flag.Parse()
	ok := scope.Run(func(t scope.T) {
		d := &demo{t: t}
		d.run(*once)
	})
	if !ok {
		os.Exit(1)
	}
}

func (d *demo) run(once bool) {
	d.start()
	d.deploy()
	d.commitGreeting()
	d.editGreeting()
	d.removeApp()
	d.promote()
	d.breakAnApp()
	if !once {
		d.stayUp()
	}
}

func (d *demo) start() {
	heading("Starting etcd, kube-apiserver, kube-controller-manager, a git server and Flotilla")
	fmt.Println("All of these are real, and listen on loopback. No kubelet runs, so no pod starts,")
	fmt.Println("and an app with a Deployment stays Progressing.")
	d.cluster = localcluster.Start(d.t)
	d.git = gitserver.Start(d.t)
	d.repo = d.git.NewRepo("demo")
	d.binary = harness.Build(d.t)
	installation := harness.Install(d.t, d.binary, d.cluster, "argocd")
	// A short poll stands in for the webhook after the visitor's own commits.
	d.cluster.Apply(d.t, "argocd", `apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data: {timeout.reconciliation: 2s, timeout.reconciliation.jitter: 0s}`)
	d.controller = installation.Start()
	d.t.Cleanup(func() {
		if d.t.Failed() {
			d.t.Logf("Flotilla's log:\n%s", d.controller.Log())
		}
	})
}

func (d *demo) deploy() {
	heading("Pushing examples/monorepo/repo, and pointing one AppsSource at it")
	example := filepath.Join(scope.Root(d.t), "examples", "monorepo", "repo")
	scope.Check(d.t, os.CopyFS(d.repo.Dir, os.DirFS(example)))
	d.repo.Commit(nil)

	source := fmt.Sprintf(`apiVersion: flotilla.dev/v1alpha1
kind: AppsSource
metadata: {name: demo, namespace: argocd}
spec:
  repoURL: %s
`, d.repo.URL)
	output := d.cluster.Kubectl(d.t, source, "apply", "-f", "-")
	fmt.Print(source, output)
	d.await(func() error { return d.synced(3) }, "get", "applications", "-n", "argocd")
}

// showGreeting holds the arguments of the kubectl command that prints the greeting.
var showGreeting = []string{"get", "configmap", "greeting", "-n", "greeter", "-o", "custom-columns=NAME:.metadata.name,TEXT:.data.text"}

func (d *demo) commitGreeting() {
	heading("Committing a new greeting")
	greeting := scope.ReadFile(d.t, d.repo.Dir, apps, "greeter/greeting.yaml")
	d.push(gitserver.Files{apps + "greeter/greeting.yaml": strings.Replace(greeting, "Hello", "Ahoy", 1)})
	d.await(d.greetsAhoy, showGreeting...)
}

func (d *demo) editGreeting() {
	heading("Editing the greeting in the cluster, which Flotilla undoes")
	d.cluster.Kubectl(d.t, "", "patch", "configmap", "greeting", "-n", "greeter", "-p", `{"data":{"text":"Edited"}}`)
	d.await(d.greetsAhoy, showGreeting...)
}

func (d *demo) removeApp() {
	heading("Removing the folder apps/web")
	d.push(gitserver.Files{apps + "web": gitserver.Removed})
	d.await(d.webIsGone, "get", "applications,deployments", "-A")
}

func (d *demo) webIsGone() error {
	key := client.ObjectKey{Namespace: "web-prod", Name: "web"}
	err := d.cluster.Client.Get(d.t.Context(), key, &corev1.Service{})
	if !apierrors.IsNotFound(err) {
		return errors.Join(errors.New("the Service web is not gone"), err)
	}
	return d.synced(2)
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

func (d *demo) push(files gitserver.Files) {
	d.repo.Commit(files)
	d.controller.Pushed(d.repo.URL)
}

// await waits for a step to take effect, and then shows it with kubectl.
func (d *demo) await(check func() error, kubectl ...string) {
	start := time.Now()
	scope.Await(d.t, patience, check)
	fmt.Printf("Done in %.2f s.\n$ kubectl %s\n", time.Since(start).Seconds(), strings.Join(kubectl, " "))
	fmt.Print(d.cluster.Kubectl(d.t, "", kubectl...))
}

func (d *demo) synced(count int) error {
	var list v1alpha1.ApplicationList
	scope.Check(d.t, d.cluster.Client.List(d.t.Context(), &list))
	for _, app := range list.Items {
		if app.Status.Sync.Status != v1alpha1.SyncStatusSynced {
			return fmt.Errorf("%s is not Synced: %v", app.Name, app.Status.Conditions)
		}
	}
	if len(list.Items) != count {
		return fmt.Errorf("there are %d Applications, and not %d", len(list.Items), count)
	}
	return nil
}

func (d *demo) greetsAhoy() error {
	var greeting corev1.ConfigMap
	scope.Check(d.t, d.cluster.Client.Get(d.t.Context(), client.ObjectKey{Namespace: "greeter", Name: "greeting"}, &greeting))
	if text := greeting.Data["text"]; text != "Ahoy" {
		return fmt.Errorf("the greeting is still %q", text)
	}
	return nil
}

func (d *demo) stayUp() {
	heading("Your turn")
	address := harness.StartDashboard(d.t, d.binary, d.cluster.Kubeconfig)
	fmt.Println("The dashboard is at", address)
	fmt.Println("One app is broken. See whether you can find out why.")
	fmt.Printf(`
In another terminal:

  export KUBECONFIG=%s
  export PATH="%s:$PATH:%s"
  kubectl get applications -n argocd --watch

Edit, add or remove a folder here, and commit. Flotilla looks every two seconds.

  cd %s

Flotilla's log is %s
Press Ctrl-C to stop, and to delete all of it.
`, d.cluster.Kubeconfig, filepath.Dir(d.binary), filepath.Dir(localcluster.Program(d.t, "kubectl")), filepath.Join(d.repo.Dir, apps), d.controller.LogFile)
	<-d.t.Context().Done()
}
