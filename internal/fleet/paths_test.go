package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/source"
)

func TestCommitWakesOnlyThoseWhoReadWhatItChanged(t *testing.T) {
	cases := map[string]struct{ paths, want []string }{
		"one app's file":                                 {paths: []string{"web"}, want: []string{"web"}},
		"an app's and a set's":                           {paths: []string{"api", "set"}, want: []string{"api", "set"}},
		"a file that nobody reads":                       {paths: []string{"README.md"}},
		"a path that is read only in another repository": {paths: []string{"elsewhere"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "api")
			w.create("elsewhere", otherRepository)
			w.render("elsewhere")
			w.generate()
			w.takeWoken()

			w.commit(c.paths...)

			assert.Equal(t, c.want, w.takeWoken())
		})
	}
}

func TestRecoveredRepositoryWakesAllItsReaders(t *testing.T) {
	w := settledWorld(t, "web", "api")

	w.SourceChanged(t.Context(), source.Change{Ref: source.Ref{URL: repository}, Everything: true})

	assert.Equal(t, []string{"api", "web"}, w.takeWoken())
}

func TestCommitDuringAFirstRenderIsNotMissed(t *testing.T) {
	w := settledWorld(t, "web")
	w.create("new", repository)
	running := w.begin("new")
	w.commit("new")
	w.takeWoken()

	running.end()

	assert.Equal(t, []string{"new"}, w.takeWoken())
	assert.Equal(t, "Application argocd/new", w.awaitedBy("web"))
}

func TestCommitDuringAFirstGenerationIsNotMissed(t *testing.T) {
	w := settledWorld(t, "web")
	ticket := w.Renders.BeginParent(set)
	reads, _ := w.read(repository, "set")
	w.commit("set")

	w.ParentReads(t.Context(), set, reads)
	w.Renders.ParentDone(ticket, 1)

	assert.Equal(t, []string{"set"}, w.takeWoken())
	assert.Equal(t, "ApplicationSet argocd/set", w.awaitedBy("web"))
}

func TestReadsOfAnOperationWakeItsAppAndHoldUpNoOther(t *testing.T) {
	w := settledWorld(t, "web", "api")
	reads, _ := w.read(repository, "pinned")
	w.OperationReads(t.Context(), named("web"), reads)

	w.commit("pinned")
	assert.Equal(t, []string{"web"}, w.takeWoken())
	assert.Empty(t, w.awaitedBy("api"))

	w.OperationReads(t.Context(), named("web"), nil)
	w.commit("pinned")
	assert.Empty(t, w.takeWoken())
}

func TestSourceIsInUseUntilItsLastReaderIsGone(t *testing.T) {
	ref := source.Ref{URL: repository}
	w := settledWorld(t, "web")
	w.generate()

	w.remove("web")
	assert.True(t, w.Paths.InUse(ref))

	w.RemoveParent(set)
	assert.False(t, w.Paths.InUse(ref))
}
