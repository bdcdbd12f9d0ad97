package fleet

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// fetchedSources gives the world's files once they have been fetched.
type fetchedSources struct {
	world     *world
	isFetched bool
	// calls counts the questions.
	calls int
}

func (h *fetchedSources) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	h.calls++
	if !h.isFetched {
		return nil, source.ErrNotFetched
	}
	return h.world.Snapshot(ctx, ref)
}

// refuseOther is a whole reconcile of the app other.
func (w *world) refuseOther(sources source.Provider) { w.refuseOtherAs(Refusal{Sources: sources}) }

// refuseOtherAs fills in the reads.
func (w *world) refuseOtherAs(refusal Refusal) {
	app := w.apps["other"]
	ticket := w.Begin(app)
	recorder := readset.NewRecorder(refusal.Sources)
	snapshot, err := recorder.Snapshot(w.t.Context(), source.Ref{URL: repository})
	if err == nil {
		_, _ = snapshot.ReadFile("other") // That a file is missing is a read too.
	}
	refusal.Reads = recorder.Set()
	w.Rendered(w.t.Context(), ticket, app, Render{Err: errBroken, Refusal: &refusal})
	w.storeMark("other")
}

func TestRefusedAppKeepsNoRepositoryFetched(t *testing.T) {
	w := settledWorld(t, "other")

	w.refuseOther(w)

	assert.False(t, w.Paths.InUse(source.Ref{URL: repository}))
}

func TestRefusedAppThatIsReconciledBeforeTheFirstFetch(t *testing.T) {
	var noReads *readset.Set
	cases := map[string]struct {
		unseen   []string
		mark     string
		isTenant bool
		wantHeld bool
	}{
		"no commit changed it":                 {unseen: []string{"web"}},
		"a commit changed it":                  {unseen: []string{"web", "other"}, wantHeld: true},
		"a commit changed another tenant's":    {unseen: []string{"web", "other"}, isTenant: true},
		"an earlier release stored its digest": {unseen: []string{"web"}, mark: noReads.Fingerprint(), wantHeld: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			w.refuseOther(w)
			w.storeMark("web")
			if c.mark != "" {
				resource.Annotate(w.apps["other"], v1alpha1.AnnotationBroken, c.mark)
			}
			if c.isTenant {
				resource.Annotate(w.apps["other"], v1alpha1.AnnotationConfinedTo, "red")
			}
			w.push(c.unseen...)
			w.startAfresh()
			fetched := &fetchedSources{world: w}
			w.refuseOther(fetched)

			fetched.isFetched = true
			w.SourceChanged(t.Context(), source.Change{Ref: source.Ref{URL: repository}, Everything: true})
			w.render("web")
			assert.Equal(t, "Application argocd/other", w.awaitedBy("web"))
			w.refuseOther(fetched)

			assert.Equal(t, c.wantHeld, w.pruneIsHeld())
		})
	}
}

func TestRefusedTenantHoldsNoPruneOfOthersHoweverManyCommitsTouchIt(t *testing.T) {
	w := settledWorld(t, "web", "other")
	resource.Annotate(w.apps["other"], v1alpha1.AnnotationConfinedTo, "red")
	w.Observe(w.apps["other"])
	w.refuseOther(w)

	for range maxChangesPerApp + 1 {
		w.commit("web", "other")
		w.render("web")
		w.refuseOther(w)
	}

	assert.False(t, w.pruneIsHeld())
}

func (w *world) giveToTenant(names ...string) {
	for _, name := range names {
		resource.Annotate(w.apps[name], v1alpha1.AnnotationConfinedTo, "red")
		w.Observe(w.apps[name])
	}
}

func TestRefusedTenantWithAFullListOfChangesHoldsNoPruneOfOthers(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.giveToTenant("other")
	for range maxChangesPerApp {
		w.commit("other")
		w.render("other")
	}
	w.refuseOther(w)

	w.commit("web", "other")
	w.render("web")
	w.refuseOther(w)

	assert.False(t, w.pruneIsHeld())
}

func TestRefusedAppWithoutFoldersHoldsNoPruneUntilOneReturns(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.commit("web", "other")
	w.render("web")
	w.refuseOtherAs(Refusal{Sources: w, RefusedReads: desired.RefusedReads{LacksAllFolders: true}})
	assert.False(t, w.pruneIsHeld())
	w.Changes.NothingToPrune(named("web"))

	w.commit("web", "other")
	w.render("web")
	w.refuseOther(w)

	assert.True(t, w.pruneIsHeld())
}

func TestSourceThatIsNoLongerFetchedIsNoChange(t *testing.T) {
	w := settledWorld(t, "web", "other")
	fetched := &fetchedSources{world: w, isFetched: true}
	w.refuseOther(fetched)
	fetched.isFetched = false

	w.commit("web")
	w.render("web")
	w.refuseOther(fetched)

	assert.False(t, w.pruneIsHeld())
}

func TestCommitCountsOnceForARefusedAppHoweverManyRefsTellOfIt(t *testing.T) {
	w := settledWorld(t, "web", "other")
	fetched := &fetchedSources{world: w, isFetched: true}
	w.refuseOther(fetched)
	fetched.calls = 0

	commit := w.push("other")
	for range maxChangesPerApp + 1 {
		w.SourceChanged(t.Context(), commit)
	}

	assert.Equal(t, 1, fetched.calls)
	assert.Len(t, w.Changes.apps[named("other")].changes, 1)
}

func TestMoveIntoARefusedAppThatHasYetToSeeTheCommitBeforeIsHeld(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.refuseOther(w)

	w.commit("other")
	w.commit("web", "other")
	w.render("web")
	w.refuseOther(w)

	assert.True(t, w.pruneIsHeld())
}

func TestRefusedAppThatGetsAnotherFolderHoldsThePrunesThatAreDue(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.refuseOther(w)
	w.commit("web", "new")
	w.render("web")

	w.Observe(w.edit("other", repository))
	w.refuseOther(w)
	assert.False(t, w.pruneIsHeld(), "that edit left the sources as they were")

	repointed := w.edit("other", repository)
	repointed.Spec.Source.Path = "new"
	w.Observe(repointed)
	w.refuseOther(w)
	assert.True(t, w.pruneIsHeld())

	w.Changes.NothingToPrune(named("web"))
	w.commit("web")
	w.render("web")
	w.refuseOther(w)
	assert.False(t, w.pruneIsHeld(), "a later commit is not concerned")
}

func TestHiddenMarkIsConstantAndHoldsOnlyItsTenantAfterARestart(t *testing.T) {
	for _, webIsTenant := range []bool{true, false} {
		w := settledWorld(t, "web", "other")
		w.giveToTenant("other")
		if webIsTenant {
			w.giveToTenant("web")
		}
		hidden := Refusal{Sources: w, RefusedReads: desired.RefusedReads{HidesFiles: true}}
		w.refuseOtherAs(hidden)
		w.storeMark("web")
		w.commit("other")
		w.refuseOtherAs(hidden)
		assert.Equal(t, markHidden, w.apps["other"].Annotations[v1alpha1.AnnotationBroken])

		w.push("web", "other")
		w.startAfresh()
		w.render("web")
		w.refuseOtherAs(hidden)

		assert.Equal(t, webIsTenant, w.pruneIsHeld())
		assert.Equal(t, markHidden, w.apps["other"].Annotations[v1alpha1.AnnotationBroken])
	}
}
