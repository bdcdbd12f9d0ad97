package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// changedTogether tells a hold of MayHaveMoved from one of MovedToBrokenApp, which names the same app and would hide a fault in it.
const changedTogether = "changed at the same time"

// withAndWithoutRestart runs a test twice: with the controller running at the commit, and with it down.
func withAndWithoutRestart(t *testing.T, test func(w *world, push func(files))) {
	t.Run("running", func(t *testing.T) {
		w := newWorld(t)
		test(w, func(changes files) { w.push(changes) })
	})
	t.Run("restarted", func(t *testing.T) {
		w := newWorld(t)
		test(w, func(changes files) {
			w.kill()
			w.commit(changes)
			w.start()
		})
	})
}

func TestRenamedFolderKeepsItsObjects(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.commit(files{"apps/old/web.yaml": deployment("web")})
		w.launch([]string{"old", "other"})
		identity := w.field("deployments/web", "['metadata'].uid") + w.field("deployments/web", ".spec")

		push(files{"apps/old": removed, "apps/new/web.yaml": deployment("web")})
		w.plane.awaitGone("applications/old")
		w.app("new", synced, noConditions)
		assert.Equal(w, identity, w.field("deployments/web", "['metadata'].uid")+w.field("deployments/web", ".spec"))
		assert.Contains(w, w.field("deployments/web", trackingID), "new:")
		assert.Equal(w, absent, w.value("old"), "what did not move is deleted")
	})
}

func TestObjectsMoveBetweenAppsInBothDirections(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/x.yaml": configMap("x", "1"), "apps/b/y.yaml": configMap("y", "1")})
		w.launch([]string{"a", "b"})
		x := w.uid("configmaps/x")
		y := w.uid("configmaps/y")

		push(files{
			"apps/a/x.yaml": removed,
			"apps/b/y.yaml": removed,
			"apps/b/x.yaml": configMap("x", "2"),
			"apps/a/y.yaml": configMap("y", "2"),
		})
		w.awaitValue("x", "2")
		w.awaitValue("y", "2")
		w.app("a", synced, noConditions)
		w.app("b", synced, noConditions)
		assert.Equal(w, []any{x, y}, []any{w.uid("configmaps/x"), w.uid("configmaps/y")})
	})
}

func TestMoveIntoABrokenAppIsHeld(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/x.yaml": configMap("x", "1")})
		w.launch([]string{"a", "b", "c"})
		x := w.uid("configmaps/x")
		c := w.uid("configmaps/c")

		push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "2") + "\t- broken"})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "ConfigMap", "/b"))

		push(files{"apps/b/x.yaml": configMap("x", "2")})
		w.awaitValue("x", "2")

		push(files{"apps/c": removed, "apps/d/c.yaml": configMap("c", "2") + "\t- broken"})
		w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "deleting c", "Application d")

		push(files{"apps/d/c.yaml": configMap("c", "2")})
		w.plane.awaitGone("applications/c")
		w.awaitValue("c", "2")
		assert.Equal(w, []any{x, c}, []any{w.uid("configmaps/x"), w.uid("configmaps/c")})
	})
}

func TestMoveOnFromOneBrokenAppToAnotherIsHeld(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		const typo = "\t- broken"
		w.commit(files{"apps/a/x.yaml": configMap("x", "1")})
		w.launch([]string{"a", "b", "c"})
		x := w.uid("configmaps/x")

		push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "2") + typo})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "ConfigMap", "/b"))
		push(files{"apps/b/x.yaml": removed, "apps/c/x.yaml": configMap("x", "2") + typo})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "ConfigMap", "/c"))

		push(files{"apps/c/x.yaml": configMap("x", "2")})
		w.awaitValue("x", "2")
		assert.Equal(w, x, w.uid("configmaps/x"))
	})
}

func TestMoveOnFromAnAppThatHasNotSyncedIsHeld(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.deploy("a", files{"a/x.yaml": configMap("x", "1"), "a/a.yaml": configMap("a", "1"), "b/b.yaml": configMap("b", "1")})
		w.deploy("c", files{"c/c.yaml": configMap("c", "1")})
		w.plane.apply(application("b", manual))
		w.app("b", outOfSync)
		x := w.uid("configmaps/x")

		revision := w.push(files{"a/x.yaml": removed, "b/x.yaml": configMap("x", "2")})
		w.app("b", at(revision))
		w.app("a", at(revision), synced)
		w.settle("a")
		push(files{"b/x.yaml": removed, "c/x.yaml": configMap("x", "2") + "\t- broken"})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "ConfigMap", "/c"))

		push(files{"c/x.yaml": configMap("x", "2")})
		w.awaitValue("x", "2")
		assert.Equal(w, x, w.uid("configmaps/x"))
	})
}

func TestObjectThatWasCopiedIntoABrokenAppEarlierIsHeld(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/x.yaml": configMap("x", "1"), "apps/a/y.yaml": configMap("y", "1")})
		w.launch([]string{"a", "b", "c"})
		x := w.uid("configmaps/x")
		c := w.uid("configmaps/c")
		w.push(files{"apps/b/broken.json": "{", "apps/b/x.yaml": configMap("x", "2"), "apps/b/c.yaml": configMap("c", "2")})
		w.app("b", condition(v1alpha1.ConditionComparisonError), hasSettledMark)

		push(files{"apps/a/x.yaml": removed, "apps/a/y.yaml": removed, "apps/c": removed})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, "apps/b/x.yaml", "/b"))
		w.app("c", condition(v1alpha1.ConditionDeletionHeld, "apps/b/c.yaml", "/b"))
		w.awaitGone("configmaps/y")

		push(files{"apps/b/broken.json": removed})
		w.awaitValue("x", "2")
		w.awaitValue("c", "2")
		w.plane.awaitGone("applications/c")
		assert.Equal(w, []any{x, c}, []any{w.uid("configmaps/x"), w.uid("configmaps/c")})
	})
}

func TestHoldForABrokenAppEndsWithItsFile(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/a/x.yaml": configMap("x", "1")})
	w.launch([]string{"a", "b"})
	w.push(files{"apps/b/broken.json": "{", "apps/b/x.yaml": configMap("x", "2")})
	w.app("b", condition(v1alpha1.ConditionComparisonError), hasSettledMark)
	w.push(files{"apps/a/x.yaml": removed})
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "apps/b/x.yaml"))

	w.push(files{"apps/b/x.yaml": removed})
	w.awaitGone("configmaps/x")
}

func TestHoldStaysInTheStatusThroughARestart(t *testing.T) {
	w := newWorld(t)
	otherServer := gitserver.Start(w)
	other := otherServer.NewRepo("other")
	other.Commit(files{"b/z.yaml": configMap("z", "1")})
	w.deploy("a", files{"a/x.yaml": configMap("x", "1"), "a/y.yaml": configMap("y", "1")})
	w.deploy("b", files{"b/b.yaml": configMap("b", "1")},
		"spec: {source: null, sources: [{repoURL: '$REPO', path: b}, {repoURL: '"+other.URL+"', path: b}]}")
	w.push(files{"a/x.yaml": removed, "b/x.yaml": configMap("x", "2") + "\t- broken"})
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "/b"))

	// The new process cannot render b, and so cannot find the hold again.
	w.kill()
	otherServer.Hang()
	w.start()
	defer w.kill()

	assert.NoError(t, condition(v1alpha1.ConditionDeletionHeld, changedTogether, "/b")(w.settle("a")))
}

func TestNewAppStoresItsMarkWithItsFirstStatus(t *testing.T) {
	w := newWorld(t)
	w.apply(configMap("x", "1", argo("tracking-id", "a:/ConfigMap:$NS/x", "installation-id", "$NS")))
	w.commit(files{"b/x.yaml": configMap("x", "1") + "\t- broken", "a/c.yaml": configMap("a", "1"), "a/hook.yaml": job("migrate", argo("hook", "PreSync"))})
	w.plane.apply(application("b"))
	w.app("b", condition(v1alpha1.ConditionComparisonError))
	apps, err := client.NewWithWatch(w.cluster.Config, client.Options{Scheme: w.cluster.Client.Scheme()})
	require.NoError(t, err)
	changes, err := apps.Watch(t.Context(), &v1alpha1.ApplicationList{}, client.InNamespace(w.plane.namespace))
	require.NoError(t, err)
	defer changes.Stop()

	// The hook makes it claim its sync, which is a write before the end of the reconcile.
	w.plane.apply(application("a"))

	for change := range changes.ResultChan() {
		app := change.Object.(*v1alpha1.Application)
		if app.Name == "a" && app.Status.Sync.Status != "" {
			assert.Equal(t, "unsettled", app.Annotations[v1alpha1.AnnotationBroken])
			return
		}
	}
	t.Fatal("the watch ended before the app had a status")
}

// hasSettledMark is true of a broken app whose mark is a digest.
func hasSettledMark(app *v1alpha1.Application) error {
	return expect(len(app.Annotations[v1alpha1.AnnotationBroken]), 32)
}

func TestAnOldFailureHoldsOnlyWhatMovesIntoIt(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/x.yaml": configMap("x", "1"), "apps/a/y.yaml": configMap("y", "1")})
		w.launch([]string{"a", "b", "c"})
		x := w.uid("configmaps/x")
		w.push(files{"apps/b/broken.json": "{"})
		w.app("b", condition(v1alpha1.ConditionComparisonError), hasSettledMark)

		push(files{"apps/a/y.yaml": removed, "apps/c": removed})
		w.awaitGone("configmaps/y", "configmaps/c")
		w.app("a", synced)

		push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "2")})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "/b"))
		push(files{"apps/b/z.yaml": configMap("z", "1")})
		push(files{"README.md": "Hello"})
		assert.NoError(w, condition(v1alpha1.ConditionDeletionHeld, changedTogether, "/b")(w.settle("b", "a")))

		push(files{"apps/b/broken.json": removed})
		w.awaitValue("x", "2")
		assert.Equal(w, x, w.uid("configmaps/x"))
		w.app("b", synced, func(app *v1alpha1.Application) error { return expect(app.Annotations[v1alpha1.AnnotationBroken], "") })
	})
}

func TestMoveIntoWhatABrokenAppDidNotComeToIsHeld(t *testing.T) {
	cases := map[string]struct {
		broken      files
		spec        string
		destination string
	}{
		"a later file": {
			broken:      files{"b/broken.json": "{", "b/z.yaml": configMap("z", "1")},
			spec:        "spec: {}",
			destination: "b/z.yaml",
		},
		"a base": {
			broken: files{
				"b/kustomization.yaml":    "resources: [../base]\n\t- broken",
				"base/kustomization.yaml": "resources: [z.yaml]",
				"base/z.yaml":             configMap("z", "1"),
			},
			spec:        "spec: {}",
			destination: "base/z.yaml",
		},
		"a source after a missing folder": {
			broken:      files{"second/z.yaml": configMap("z", "1")},
			spec:        "spec: {source: null, sources: [{repoURL: '$REPO', path: missing}, {repoURL: '$REPO', path: second}]}",
			destination: "second/z.yaml",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, func(w *world, push func(files)) {
				w.commit(c.broken)
				w.deploy("a", threeConfigMaps)
				w.plane.apply(application("b", c.spec))
				w.app("b", condition(v1alpha1.ConditionComparisonError), hasSettledMark)

				w.expectOnlyAMoveToBeHeld(push, c.destination)
			})
		})
	}
}

var threeConfigMaps = files{"a/a.yaml": configMap("a", "1"), "a/x.yaml": configMap("x", "1"), "a/y.yaml": configMap("y", "1")}

// expectOnlyAMoveToBeHeld drops y from the app a, and then moves x to a file of the app b.
func (w *world) expectOnlyAMoveToBeHeld(push func(files), destination string) {
	w.Helper()
	survived := w.workloadsSurvive("x")
	push(files{"a/y.yaml": removed})
	w.awaitGone("configmaps/y")
	w.app("a", synced, idle)

	push(files{"a/x.yaml": removed, destination: configMap("x", "2")})
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "/b"))
	survived()
}

func TestMoveIntoARefusedAppIsHeld(t *testing.T) {
	refusals := map[string]func(*world){
		"its project is gone":             func(w *world) { w.plane.delete("appprojects/team") },
		"its repository is not permitted": func(w *world) { w.plane.edit("appprojects/team", "spec: {sourceRepos: []}") },
	}
	for name, refuse := range refusals {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, func(w *world, push func(files)) {
				w.commit(files{"b/z.yaml": configMap("z", "1")})
				w.plane.apply(project("team"))
				w.deploy("a", threeConfigMaps)
				w.deploy("b", nil, "spec: {project: team}")
				x := w.uid("configmaps/x")
				refuse(w)
				w.app("b", condition(v1alpha1.ConditionInvalidSpecError), hasSettledMark)

				w.expectOnlyAMoveToBeHeld(push, "b/x.yaml")

				w.plane.apply(project("team"))
				w.awaitValue("x", "2")
				assert.Equal(w, x, w.uid("configmaps/x"))
			})
		})
	}
}

func TestRefusedAppOfATenantHoldsOnlyThatTenantsPrunes(t *testing.T) {
	w, red := newTenantWorld(t)
	w.commit(files{"red/r.yaml": configMap("r", "1"), "red/moved.yaml": configMap("moved", "1")})
	w.deploy("a", threeConfigMaps)
	red.apply(application("red", inRed))
	red.awaitApp("red", synced)
	red.apply(application("greedy", "spec: {project: missing, source: {path: ., directory: {recurse: true}}}"))
	hasHiddenMark := func(app *v1alpha1.Application) error {
		return expect(app.Annotations[v1alpha1.AnnotationBroken], "hidden")
	}
	red.awaitApp("greedy", condition(v1alpha1.ConditionInvalidSpecError), hasHiddenMark)

	w.push(files{"a/y.yaml": removed, "red/moved.yaml": removed, "elsewhere/moved.yaml": configMap("moved", "2")})

	w.awaitGone("configmaps/y")
	red.awaitApp("red", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "/greedy"))
}

func TestParentRemovesChildrenTogetherWithTheirFolders(t *testing.T) {
	// Each takes a patch for its children, in which NAME stands for the child's name.
	parents := map[string]func(w *world, patch string, cascades bool){
		"an app-of-apps": func(w *world, patch string, cascades bool) {
			child := func(name string) string {
				patches := []string{"spec: {source: {path: apps/" + name + "}}", strings.ReplaceAll(patch, "NAME", name)}
				if cascades {
					patches = append(patches, cascading)
				}
				return application(name, patches...)
			}
			w.deploy("root", files{"root/removed.yaml": join(child("b"), child("c")), "root/kept.yaml": child("kept")}, inPlane)
		},
		"a set": func(w *world, patch string, cascades bool) {
			template := "spec: {template: {" + strings.ReplaceAll(patch, "NAME", "{{.path.basename}}") + "}}"
			w.plane.apply(folderSet(template, fmt.Sprintf("spec: {syncPolicy: {preserveResourcesOnDeletion: %t}}", !cascades)))
		},
	}
	prepare := func(t *testing.T) *world {
		w := newWorld(t)
		w.commit(folders("b", "c", "kept"))
		w.commit(files{"shared/README.md": "", "root/removed.yaml": ""})
		w.deploy("a", threeConfigMaps)
		return w
	}
	expectRemoval := func(w *world) {
		w.push(files{"root/removed.yaml": removed, "apps/b": removed, "apps/c": removed, "a/y.yaml": removed})
		w.plane.awaitGone("applications/b", "applications/c")
		w.awaitGone("configmaps/y")
	}

	for name, deployParent := range parents {
		t.Run("refused children of "+name, func(t *testing.T) {
			w := prepare(t)
			w.plane.apply(join(project("b"), project("c"), project("kept")))
			// An app whose project is gone cannot delete its objects.
			deployParent(w, "spec: {project: 'NAME'}", false)
			w.app("b", synced)
			w.app("c", synced)
			for _, child := range []string{"b", "c"} {
				w.plane.delete("appprojects/" + child)
				w.app(child, condition(v1alpha1.ConditionInvalidSpecError), hasSettledMark)
			}

			expectRemoval(w)
		})
		t.Run("children with two sources of "+name, func(t *testing.T) {
			w := prepare(t)
			deployParent(w, "spec: {source: null, sources: [{repoURL: '$REPO', path: 'apps/NAME'}, {repoURL: '$REPO', path: shared}]}", true)
			w.app("b", synced)
			w.app("c", synced)

			expectRemoval(w)
			w.awaitGone("configmaps/b", "configmaps/c")
		})
	}
}

func TestAppOfAppsGoesWithItsBrokenChild(t *testing.T) {
	w := newWorld(t)
	twoSources := "spec: {source: null, sources: [{repoURL: '$REPO', path: leaf}, {repoURL: '$REPO', path: shared}]}"
	w.deploy("root", files{
		"root/middle.yaml":   application("middle", inPlane, cascading),
		"root/kept.yaml":     application("kept"),
		"kept/kept.yaml":     configMap("kept", "1"),
		"middle/leaf.yaml":   application("leaf", twoSources, cascading),
		"middle/config.yaml": configMap("of-middle", "1"),
		"leaf/config.yaml":   configMap("of-leaf", "1"),
		"shared/README.md":   "",
	}, inPlane)
	w.app("middle", synced)
	w.app("leaf", synced)

	w.push(files{"root/middle.yaml": removed, "middle": removed, "leaf": removed})

	w.plane.awaitGone("applications/middle", "applications/leaf", "configmaps/of-middle")
	w.awaitGone("configmaps/of-leaf")
}

func TestMoveIntoTheNewFolderOfAChildThatCannotRenderIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		patch, moved string
		before       func(*v1alpha1.Application) error
	}{
		"it is refused":        {"spec: {project: missing}", configMap("x", "2"), hasSettledMark},
		"the folder is broken": {"spec: {project: default}", configMap("x", "2") + "\t- broken", synced},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, func(w *world, push func(files)) {
				w.deploy("a", threeConfigMaps)
				w.deploy("root", files{"root/b.yaml": application("b", c.patch), "b/z.yaml": configMap("z", "1")}, inPlane)
				w.app("b", c.before)
				survived := w.workloadsSurvive("x")

				push(files{
					"root/b.yaml": application("b", c.patch, "spec: {source: {path: new}}"),
					"a/x.yaml":    removed,
					"new/x.yaml":  c.moved,
				})

				w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "/x is held", "which changed at the same time"))
				survived()
			})
		})
	}
}

func TestRestoredChildWaitsForItsBrokenSuccessor(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.launch([]string{"old", "other"})
		survived := w.workloadsSurvive("old")
		push(files{"apps/old": removed, "apps/new/c.yaml": configMap("old", "2") + "\t- broken"})
		w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "deleting old", "Application new")
		successor := w.app("new", condition(v1alpha1.ConditionComparisonError))
		backup := w.kubectl("", "get", "application", "old", "-o", "yaml")

		// The set sees no surplus for a while, and the copy is then newer than its successor.
		w.kill()
		w.plane.edit("applications/old", "metadata: {finalizers: null}")
		w.plane.delete("applications/old")
		w.start()
		w.await(func() error {
			return expect(strings.Contains(w.kubectl("", "get", "applicationset", "fleet", "-o", "yaml"), "deleting old"), false)
		})
		w.await(func() error { return expect(time.Since(successor.CreationTimestamp.Time) > time.Second, true) })
		w.kubectl(backup, "create", "-f", "-")
		w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "deleting old", "Application new")

		push(files{"apps/other/config.yaml": configMap("other", "2")})
		w.awaitValue("other", "2")
		assert.Nil(w, w.app("old").DeletionTimestamp)

		push(files{"apps/new/c.yaml": configMap("old", "2")})
		w.plane.awaitGone("applications/old")
		w.awaitValue("old", "2")
		survived()
	})
}

func TestAnOldFailureThatWasRestoredHoldsNoLaterPrune(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/x.yaml": configMap("x", "1"), "a/y.yaml": configMap("y", "1")})
	w.push(files{"b/broken.json": "{"})
	w.plane.apply(application("b"))
	w.app("b", condition(v1alpha1.ConditionComparisonError), hasSettledMark)

	w.kill()
	w.plane.edit("applications/b", "status: {reconciledAt: '2020-01-01T00:00:00Z'}")
	w.start()
	w.app("b", hasSettledMark, func(app *v1alpha1.Application) error {
		return expect(app.Status.ReconciledAt.Before(&app.CreationTimestamp), false)
	})

	w.kill()
	w.commit(files{"a/y.yaml": removed})
	w.start()
	w.awaitGone("configmaps/y")
}

func TestMoveDuringAnOutageAndARestartIsHeld(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	revision := w.push(files{"apps/a/config.yaml": configMap("a", "1.5")})
	w.app("a", at(revision), synced)
	a := w.uid("configmaps/a")

	w.git.SetDown(true)
	w.restart()
	w.app("b", condition(v1alpha1.ConditionComparisonError))

	w.kill()
	w.commit(files{"apps/a": removed, "apps/b/a.yaml": configMap("a", "2"), "apps/b/broken.json": "{"})
	w.git.SetDown(false)
	w.start()
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, changedTogether, "/b"))

	w.push(files{"apps/b/broken.json": removed})
	w.awaitValue("a", "2")
	assert.Equal(t, a, w.uid("configmaps/a"))
}

func TestNewOwnerThatNeverSyncsStillOwnsTheObject(t *testing.T) {
	for _, method := range []string{"annotation", "label", "annotation+label"} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			w.configure(map[string]string{"application.resourceTrackingMethod": method})
			old := w.namespace + "-old"
			newOwner := w.namespace + "-new"
			w.deploy(old, files{old + "/c.yaml": configMap("c", "1"), newOwner + "/c.yaml": configMap("c", "2")}, cascading)
			w.plane.apply(application(newOwner, cascading, "spec: {syncPolicy: null}"))
			w.app(newOwner, condition(v1alpha1.ConditionSharedResourceWarning))

			w.plane.delete("applications/" + old)
			w.plane.awaitGone("applications/" + old)
			w.app(newOwner, outOfSync, noConditions)
			assert.Equal(t, "1", w.value("c"))

			w.plane.delete("applications/" + newOwner)
			w.awaitGone("configmaps/c")
		})
	}
}

// childApp is an Application of an app-of-apps, which deploys a folder.
func childApp(name, folder string, patches ...string) string {
	return with(application(name, cascading, "spec: {source: {path: "+folder+"}}"), patches...)
}

func TestRenamedChildOfAnAppOfAppsKeepsItsObjects(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.deploy("root", files{"root/app.yaml": childApp("old", "web"), "web/c.yaml": configMap("c", "1")}, inPlane)
		w.app("old", synced)
		before := w.uid("configmaps/c")

		push(files{"root/app.yaml": childApp("new", "web", argo("sync-wave", "1"))})
		w.plane.awaitGone("applications/old")
		w.app("new", synced, noConditions)
		assert.Equal(w, before, w.uid("configmaps/c"))
	})
}

func TestMoveToAChildOfALaterWaveIsHeldUntilItExists(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.deploy("root", files{
			"root/a.yaml": childApp("a", "a"),
			"a/x.yaml":    configMap("x", "1"),
			"a/y.yaml":    configMap("y", "1"),
		}, inPlane)
		w.app("a", synced)
		before := w.uid("configmaps/x")

		push(files{
			"root/slow.yaml": deployment("slow"),
			"root/b.yaml":    childApp("b", "b", argo("sync-wave", "1")),
			"a/x.yaml":       removed,
			"a/y.yaml":       configMap("y", "2"),
			"b/x.yaml":       configMap("x", "2"),
		})
		w.awaitValue("y", "2")
		w.app("a", idle, condition(v1alpha1.ConditionDeletionHeld, "/root has yet to write"))

		w.plane.makeReady("slow")
		w.awaitValue("x", "2")
		w.app("a", synced, noConditions)
		assert.Equal(w, before, w.uid("configmaps/x"))
	})
}

func TestMoveToANewRowOfASetThatAnAppDeploys(t *testing.T) {
	listing := func(name string) string {
		return folderSet("spec: {generators: [{list: {elements: [{path: {basename: first, path: first}}, " + name + "]}}]}")
	}
	w := newWorld(t)
	w.deploy("a", files{"a/x.yaml": configMap("x", "1"), "a/y.yaml": configMap("y", "1"), "first/c.yaml": configMap("first", "1")})
	w.deploy("root", files{"root/set.yaml": listing("")}, inPlane)
	w.app("first", synced)
	before := w.uid("configmaps/x")

	w.push(files{"root/set.yaml": listing("{path: {basename: b, path: b}}"), "a/x.yaml": removed, "b/x.yaml": configMap("x", "2")})
	w.awaitValue("x", "2")
	assert.Equal(t, before, w.uid("configmaps/x"))
}

func TestObjectThatIsHandedToAnAppWhichIsDeletedMeanwhileGoesWithIt(t *testing.T) {
	w := newIdleWorld(t)
	arrived, released := make(chan struct{}), make(chan struct{})
	noteArrival := sync.OnceFunc(func() { close(arrived) })
	proxy := localcluster.Proxy(t, w.installation.User.Config)
	front := localcluster.Listen(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		isHandOver := strings.HasSuffix(r.URL.Path, "/configmaps/moved") && r.Header.Get("Content-Type") == string(types.JSONPatchType)
		if isHandOver {
			noteArrival()
			select {
			case <-released:
			case <-t.Context().Done():
			}
		}
		proxy.ServeHTTP(out, r)
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(t, front.URL)
	w.start()
	w.deploy("giver", files{"giver/c.yaml": configMap("moved", "1"), "taker/c.yaml": configMap("moved", "1")}, cascading)
	w.plane.apply(application("taker", cascading, manual))
	w.app("taker", condition(v1alpha1.ConditionSharedResourceWarning))

	w.plane.delete("applications/giver")
	scope.Receive(t, arrived)
	w.plane.delete("applications/taker")
	w.await(func() error {
		if w.plane.get("applications/taker") == nil {
			return nil
		}
		return says(w.controller.Log(), []string{"another Application is handing it over"})
	})
	close(released)
	w.awaitGone("configmaps/moved")
	w.plane.awaitGone("applications/giver", "applications/taker")
}
