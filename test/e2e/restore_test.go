package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// kubectl runs in the control plane's namespace.
func (w *world) kubectl(input string, args ...string) string {
	w.Helper()
	return w.cluster.Kubectl(w, input, append([]string{"--namespace", w.plane.namespace}, args...)...)
}

// loseControlPlane removes the parents and the Applications as a lost etcd would: no finalizer runs.
// The controller must be down.
func (w *world) loseControlPlane() {
	w.Helper()
	for _, kind := range []string{"applications", "applicationsets", "appssources"} {
		for name := range strings.FieldsSeq(w.kubectl("", "get", kind, "-o", "jsonpath={.items[*].metadata.name}")) {
			w.plane.edit(kind+"/"+name, "metadata: {finalizers: null}")
		}
		w.kubectl("", "delete", kind, "--all")
	}
}

// workloadsSurvive returns a check that the ConfigMaps of these names are still the same objects.
func (w *world) workloadsSurvive(names ...string) func() {
	uids := map[string]any{}
	for _, name := range names {
		uids[name] = w.uid("configmaps/" + name)
	}
	return func() {
		w.Helper()
		for _, name := range names {
			assert.Equal(w, uids[name], w.uid("configmaps/"+name), name)
		}
	}
}

// awaitChild waits until a living Application belongs to the parent as it is now.
func (w *world) awaitChild(name, parent string) *v1alpha1.Application {
	w.Helper()
	w.plane.awaitField("applications/"+name, ".metadata.ownerReferences[*].uid", string(w.plane.uid(parent)))
	return w.app(name, idle, func(app *v1alpha1.Application) error { return expect(app.DeletionTimestamp, nil) })
}

func TestRestoreFromABackupKeepsTheWorkloads(t *testing.T) {
	const source = `{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: found},
  spec: {repoURL: $REPO, include: [found/*], defaults: {destination: {namespace: $NS}}}}`
	orders := map[string]func(w *world, parents, children string){
		"before the controller starts": func(w *world, parents, children string) {
			w.kubectl(children, "apply", "-f", "-")
			w.kubectl(parents, "apply", "-f", "-")
			w.await(func() error { return expect(w.plane.get("applications/a").GetDeletionTimestamp() != nil, true) })
			w.start()
		},
		"children first": func(w *world, parents, children string) {
			w.start()
			w.kubectl(children, "apply", "-f", "-")
			w.plane.awaitEvent("a", "its objects were kept")
			w.plane.awaitEvent("dropped", "its objects were kept")
			w.kubectl(parents, "apply", "-f", "-")
		},
		"all at once": func(w *world, parents, children string) {
			w.start()
			w.kubectl(join(children, parents), "apply", "-f", "-")
		},
	}
	for name, restore := range orders {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commit(files{"found/c/kustomization.yaml": "resources: [c.yaml]", "found/c/c.yaml": configMap("c", "1")})
			w.launch([]string{"a", "b", "dropped"})
			w.plane.edit("applications/dropped", paused)
			w.push(without("dropped"))
			w.plane.apply(source)
			w.app("found-c", synced)
			survived := w.workloadsSurvive("a", "b", "c", "dropped")
			parents := w.kubectl("", "get", "applicationsets,appssources", "-o", "yaml")
			children := w.kubectl("", "get", "applications", "-o", "yaml")
			w.kill()
			w.loseControlPlane()

			restore(w, parents, children)

			assert.Len(t, w.awaitChild("a", "applicationsets/fleet").Status.History, 1, "the history is kept")
			assert.True(t, v1alpha1.IsPaused(w.awaitChild("dropped", "applicationsets/fleet")), "a child that is not generated comes back too")
			w.awaitChild("b", "applicationsets/fleet")
			w.awaitChild("found-c", "appssources/found")
			survived()

			w.plane.delete("applicationsets/fleet")
			w.plane.delete("appssources/found")
			w.awaitGone("configmaps/a", "configmaps/b", "configmaps/c")
		})
	}
}

func TestRestoreOvertakesASetsOwnDeletion(t *testing.T) {
	w := newIdleWorld(t)
	server := localcluster.Proxy(t, w.installation.User.Config)
	var isDeleting atomic.Bool
	held, release := context.WithCancel(t.Context())
	defer release()
	proxy := localcluster.Listen(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/applications/dropped") {
			isDeleting.Store(true)
			<-held.Done()
		}
		server.ServeHTTP(out, r)
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(t, proxy.URL)
	w.start()
	w.launch([]string{"a", "dropped"})
	survived := w.workloadsSurvive("dropped")
	w.push(without("dropped"))
	w.await(func() error { return expect(isDeleting.Load(), true) })

	w.plane.edit("applications/dropped", `metadata: {ownerReferences: [
		{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: fleet, uid: from-a-backup, controller: true}]}`)

	w.plane.awaitEvent("dropped", "its objects were kept")
	survived()
	release()
	w.plane.awaitEvent("fleet", "Deleted Application "+w.plane.namespace+"/dropped")
	w.awaitGone("configmaps/dropped")
}

func TestDeletingTheNamespaceKeepsTheWorkloads(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	w.deploy("single", files{"single/c.yaml": configMap("single", "1")}, cascading)
	survived := w.workloadsSurvive("a", "b", "single")

	w.delete("namespaces/$PLANE")
	w.awaitGone("namespaces/$PLANE")
	survived()

	w.kill()
	w.installation = harness.Install(t, binary, w.cluster, w.plane.namespace)
	w.configure(nil)
	w.start()
	w.launch([]string{"a", "b"})
	survived()
}

// The controller's own pod goes with its namespace, so the finalizers stay, and someone has to force the namespace away.
func TestForcingTheNamespaceAwayKeepsTheWorkloads(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a"})
	w.deploy("single", files{"single/c.yaml": configMap("single", "1")}, cascading)
	survived := w.workloadsSurvive("a", "single")
	w.kill()
	w.delete("namespaces/$PLANE")
	w.awaitField("namespaces/$PLANE", ".status.conditions[?(@.type=='NamespaceFinalizersRemaining')].status", "True")
	forced := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, w.plane.namespace)
	w.kubectl(forced, "replace", "--raw", "/api/v1/namespaces/"+w.plane.namespace+"/finalize", "-f", "-")
	w.awaitGone("namespaces/$PLANE")

	w.installation = harness.Install(t, binary, w.cluster, w.plane.namespace)
	w.configure(nil)
	w.start()

	w.plane.awaitGone("applications/single", "applications/a", "applicationsets/fleet")
	survived()
}

// CRDs belong to a whole cluster, so this test has one of its own.
func TestDeletingTheCRDsKeepsTheWorkloads(t *testing.T) {
	t.Parallel()
	w := newWorldIn(t, localcluster.Start(t))
	crds := filepath.Join(scope.Root(t), "config", "crd")
	reinstall := func() {
		w.kubectl("", "apply", "--server-side", "-f", crds)
		w.kubectl("", "wait", "--for=condition=Established", "-f", crds)
	}
	w.start()
	w.launch([]string{"a", "b"})
	w.deploy("single", files{"single/c.yaml": configMap("single", "1")}, cascading)
	survived := w.workloadsSurvive("a", "b", "single")

	w.kubectl("", "delete", "-f", crds)
	survived()
	reinstall()
	w.restart()
	w.launch([]string{"a", "b"})
	w.deploy("single", nil, cascading)
	survived()

	// With the controller down, the finalizers hold the CRDs until it is back.
	w.kill()
	w.kubectl("", "delete", "--wait=false", "-f", crds)
	w.await(func() error { return expect(w.plane.get("applications/single").GetDeletionTimestamp() != nil, true) })
	w.kubectl("", "wait", "--for=delete", "crd/appprojects.argoproj.io", "crd/appssources.flotilla.dev")
	w.kubectl("", "apply", "--server-side", "-f", crds)
	w.start()
	w.kubectl("", "wait", "--for=delete", "--timeout=90s", "crd/applications.argoproj.io", "crd/applicationsets.argoproj.io")
	survived()
}

func TestDeletedSetLeavesItsPausedChild(t *testing.T) {
	for _, cascade := range []string{"background", "foreground"} {
		t.Run(cascade, func(t *testing.T) {
			w := newWorld(t)
			w.launch([]string{"a", "b"})
			survived := w.workloadsSurvive("a")
			w.plane.edit("applications/a", paused)

			w.kubectl("", "delete", "applicationset", "fleet", "--cascade="+cascade)

			w.awaitGone("configmaps/b")
			w.app("a", func(app *v1alpha1.Application) error { return expect(app.DeletionTimestamp, nil) })
			w.plane.awaitField("applications/a", ".metadata.ownerReferences", "")
			assert.True(t, v1alpha1.IsPaused(w.app("a")))
			survived()
		})
	}
}

func TestAppOfAppsLeavesItsPausedChild(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "1"), "b/c.yaml": configMap("b", "1")})
	w.deploy("root", files{"root/apps.yaml": join(application("a", cascading), application("b", cascading))}, cascading, inPlane)
	w.app("a", synced)
	w.app("b", synced)
	survived := w.workloadsSurvive("a")
	w.plane.edit("applications/a", paused)
	w.settle("root")

	w.plane.delete("applications/root")

	w.plane.awaitGone("applications/root", "applications/b")
	w.plane.uid("applications/a")
	survived()
}

func TestSetThatIsDeletedWhileTheControllerIsDown(t *testing.T) {
	placing := folderSet("metadata: {annotations: {flotilla.dev/template-namespace: 'true'}}",
		"spec: {template: {metadata: {namespace: $NS-team-red}, spec: {project: red}}}")
	for cascade, childStays := range map[string]bool{"orphan": true, "background": false, "foreground": false} {
		t.Run(cascade, func(t *testing.T) {
			w, red := newTenantWorld(t)
			w.commit(folders("a"))
			w.plane.apply(placing)
			red.awaitApp("a", synced)
			survived := w.workloadsSurvive("a")

			w.kill()
			w.kubectl("", "delete", "applicationset", "fleet", "--wait=false", "--cascade="+cascade)
			// Once the garbage collector has removed its finalizer, the set no longer shows how it was deleted.
			w.plane.awaitField("applicationsets/fleet", ".metadata.finalizers[?(@=='orphan')]", "")
			w.start(w.flags...)
			w.plane.awaitGone("applicationsets/fleet")

			if childStays {
				assert.Empty(t, red.refresh("a").Labels)
				survived()
			} else {
				red.awaitGone("applications/a")
				w.awaitGone("configmaps/a")
			}
			w.await(func() error { return expect(w.kubectl("", "get", "leases", "-o", "name"), "") })
		})
	}
}

func TestChildThatIsRestoredFirstPrunesNothingThatHasMoved(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/from/data.yaml": configMap("data", "1")})
	w.launch([]string{"from", "to"})
	uid := w.uid("configmaps/data")
	child := w.kubectl("", "get", "application", "from", "-o", "yaml")
	parent := w.kubectl("", "get", "applicationset", "fleet", "-o", "yaml")
	w.kill()
	w.loseControlPlane()
	w.commit(files{"apps/from/data.yaml": removed, "apps/to/data.yaml": configMap("data", "2")})

	w.start()
	w.kubectl(child, "create", "-f", "-")
	w.app("from", condition(v1alpha1.ConditionDeletionHeld, "fleet, which is yet to be restored"))
	w.kubectl(parent, "create", "-f", "-")
	w.awaitValue("data", "2")
	assert.Equal(t, uid, w.uid("configmaps/data"))
}
