package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

const approvalField = `.metadata.annotations.flotilla\.dev/approve-deletion`

// awaitHold waits until an object of the control plane holds a deletion of this size.
func (w *world) awaitHold(ref string, count int) *guard.HeldDeletion {
	w.Helper()
	var hold *guard.HeldDeletion
	w.await(func() error {
		hold = guard.ReadHold(w.plane.get(ref).GetAnnotations())
		if hold == nil || hold.Approved {
			return fmt.Errorf("%s holds nothing", ref)
		}
		return expect(hold.Count, count)
	})
	return hold
}

func (w *world) awaitNoHold(ref string) {
	w.Helper()
	w.plane.awaitField(ref, `.metadata.annotations.flotilla\.dev/held-deletion`, "")
}

func approve(hold *guard.HeldDeletion) string {
	return fmt.Sprintf("metadata: {annotations: {flotilla.dev/approve-deletion: %q}}", hold.Digest)
}

func heldNames(hold *guard.HeldDeletion) []string {
	var names []string
	for _, item := range hold.Items {
		names = append(names, item.Name)
	}
	return names
}

// childApps gives an app-of-apps named root one child for each name, with the folder apps/<name>.
func childApps(names ...string) files {
	all := folders(names...)
	for _, name := range names {
		all["root/"+name+".yaml"] = application(name, cascading, "spec: {source: {path: apps/"+name+"}}")
	}
	return all
}

func withoutChildApps(names ...string) files {
	gone := files{}
	for _, name := range names {
		gone["root/"+name+".yaml"] = removed
	}
	return gone
}

func TestHeldListHasEveryDescendant(t *testing.T) {
	w := newWorld(t)
	leaves := numbered(6)
	w.commit(childApps(append(leaves, "stays")...))
	w.commit(files{
		"root/middle.yaml": application("middle", cascading, inPlane),
		"middle/set.yaml":  folderSet("spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: deep/*}]}}]}"),
		"deep/x/c.yaml":    configMap("x", "1"),
		"deep/y/c.yaml":    configMap("y", "1"),
		"deep/z/c.yaml":    configMap("z", "1"),
	})
	w.deploy("root", nil, inPlane)
	for _, name := range append(leaves, "x", "y", "z", "stays") {
		w.app(name, synced)
	}
	w.plane.edit("applications/z", paused)
	w.settle("z")
	survived := w.workloadsSurvive("stays", "z")

	w.push(withoutChildApps(append(leaves, "middle")...))
	hold := w.awaitHold("applications/root", 10)
	assert.ElementsMatch(t, append(leaves, "middle", "fleet", "x", "y"), heldNames(hold), "the paused child stays, and so is not listed")

	// A descendant that is made after the list was shown is not covered by its approval.
	w.push(files{"deep/late/c.yaml": configMap("late", "1")})
	w.app("late", synced)
	w.plane.edit("applications/root", approve(hold))
	longer := w.awaitHold("applications/root", 11)
	w.plane.awaitField("applications/root", approvalField, "")
	w.settle("root")
	w.plane.uid("applications/app-0")

	w.plane.edit("applications/root", approve(longer))
	w.await(func() error {
		return expect(w.kubectl("", "get", "applications,applicationsets", "-o", "jsonpath={.items[*].metadata.name}"), "root stays z")
	})
	survived()
	w.awaitNoHold("applications/root")
}

func TestApprovalLapsesWithItsHold(t *testing.T) {
	names := numbered(7)
	parents := map[string]struct {
		launch func(w *world)
		// dropped is the commit that removes six children, and restored brings them back.
		dropped, restored files
	}{
		"applicationsets/fleet": {
			launch:   func(w *world) { w.launch(names) },
			dropped:  without(names[:6]...),
			restored: folders(names...),
		},
		"applications/root": {
			launch:   func(w *world) { w.deploy("root", childApps(names...), inPlane) },
			dropped:  withoutChildApps(names[:6]...),
			restored: childApps(names...),
		},
	}
	for ref, parent := range parents {
		t.Run(ref, func(t *testing.T) {
			w := newWorld(t)
			parent.launch(w)
			for _, name := range names {
				w.app(name, synced)
			}
			survived := w.workloadsSurvive(names...)
			w.push(parent.dropped)
			first := w.awaitHold(ref, 6)
			w.push(parent.restored)
			w.awaitNoHold(ref)

			// The late approval arrives together with the next drop, so the controller cannot clear it in between.
			w.kill()
			w.plane.edit(ref, approve(first))
			w.commit(parent.dropped)
			w.start()

			second := w.awaitHold(ref, 6)
			assert.NotEqual(t, first.Digest, second.Digest)
			w.plane.awaitField(ref, approvalField, "")
			survived()

			w.plane.edit(ref, approve(second))
			w.awaitGone("configmaps/app-0", "configmaps/app-5")
			w.awaitNoHold(ref)
			assert.Empty(t, w.plane.field(ref, approvalField), "an approval is used once")
		})
	}
}

// Three children wait for Prune=confirm. If the brake took them for spared, the other three would pass it.
func TestBrakeCountsWhatOnlyWaits(t *testing.T) {
	w := newWorld(t)
	names := numbered(7)
	content := childApps(names...)
	for _, name := range names[:3] {
		content["root/"+name+".yaml"] = with(content["root/"+name+".yaml"], argo("sync-options", "Prune=confirm"))
	}
	w.deploy("root", content, inPlane)

	w.push(withoutChildApps(names[:6]...))

	w.awaitHold("applications/root", 6)
	w.app("root", idle, condition(v1alpha1.ConditionDeletionHeld, "6 Applications"))
	w.plane.uid("applications/app-5")
}
