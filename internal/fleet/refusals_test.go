package fleet

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// fetchedSources gives the world's files once they have been fetched.
type fetchedSources struct {
	world     *world
	isFetched bool
}

func (h *fetchedSources) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	if !h.isFetched {
		return nil, source.ErrNotFetched
	}
	return h.world.Snapshot(ctx, ref)
}

// refuseOther is a whole reconcile of the app other.
func (w *world) refuseOther(sources source.Provider) {
	app := w.apps["other"]
	ticket := w.Begin(app)
	recorder := readset.NewRecorder(sources)
	snapshot, err := recorder.Snapshot(w.t.Context(), source.Ref{URL: repository})
	if err == nil {
		_, _ = snapshot.ReadFile("other") // That a file is missing is a read too.
	}
	w.Rendered(w.t.Context(), ticket, app, Render{Err: errBroken, Refusal: &Refusal{Reads: recorder.Set(), Sources: sources}})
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
