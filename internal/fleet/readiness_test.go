package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/children"
)

func (w *world) blockerOf(name string, dependencies ...string) string {
	var names []Name
	for _, dependency := range dependencies {
		names = append(names, named(dependency))
	}
	return w.Readiness.Blocker(named(name), names)
}

func TestReadinessHoldsOnlyForTheInputsThatWereReported(t *testing.T) {
	cases := map[string]struct {
		since func(*world)
		want  children.Progress
	}{
		"nothing has changed":     {func(*world) {}, ready},
		"a commit to another app": {func(w *world) { w.commit("web") }, ready},
		"a commit to it":          {since: func(w *world) { w.commit("database") }},
		"an edit":                 {since: func(w *world) { w.Observe(w.edit("database", repository)) }},
		"it is being deleted":     {since: func(w *world) { w.Deleting(w.apps["database"]) }},
		"it is gone":              {since: func(w *world) { w.remove("database") }},
		"a commit that it has rendered, but not yet compared": {since: func(w *world) {
			w.commit("database")
			w.render("database")
		}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "database")
			w.Readiness.Report(w.render("database"), ready)

			c.since(w)

			assert.Equal(t, []children.Progress{c.want}, w.Readiness.OfChildren(set, []Name{named("database")}))
			assert.Equal(t, c.want.Ready(), w.blockerOf("web", "database") == "")
		})
	}
}

func TestReportWakesThoseWhoAskedUnlessItSaysNothingNew(t *testing.T) {
	w := settledWorld(t, "web", "database")
	ask := func() {
		w.takeWoken()
		w.blockerOf("web", "database")
		w.Readiness.OfChildren(set, []Name{named("database")})
	}

	ask()
	w.Readiness.Report(w.render("database"), ready)
	assert.Equal(t, []string{"set", "web"}, w.takeWoken())

	ask()
	w.Readiness.Report(w.render("database"), ready)
	assert.Empty(t, w.takeWoken())

	w.commit("database")
	ask()
	w.Readiness.Report(w.render("database"), ready)
	assert.Equal(t, []string{"set", "web"}, w.takeWoken(), "the same progress, on new inputs")
}

func TestDependencyThatIsMadeLaterWakesItsDependant(t *testing.T) {
	w := settledWorld(t, "web")
	assert.Equal(t, "it depends on the Application argocd/database, which does not exist", w.blockerOf("web", "database"))

	w.create("database", repository)
	w.Readiness.Report(w.render("database"), ready)

	assert.Contains(t, w.takeWoken(), "web")
	assert.Empty(t, w.blockerOf("web", "database"))
}

func TestBlockerNamesTheFirstDependencyThatIsNotReady(t *testing.T) {
	w := settledWorld(t, "web", "cache", "database")
	sick := ready
	sick.Healthy = false
	w.Readiness.Report(w.render("cache"), ready)
	w.Readiness.Report(w.render("database"), sick)

	blocker := w.blockerOf("web", "cache", "database")

	assert.Equal(t, "it depends on the Application argocd/database, which is not yet Synced and Healthy", blocker)
}

func TestCycleOfDependenciesIsNamed(t *testing.T) {
	w := settledWorld(t, "a", "b", "c", "outside", "self")
	w.blockerOf("a", "b")
	w.blockerOf("b", "c")

	assert.Contains(t, w.blockerOf("c", "a"), "a cycle, c → a → b → c")
	assert.Contains(t, w.blockerOf("self", "self"), "a cycle, self → self")
	assert.NotContains(t, w.blockerOf("outside", "a"), "cycle")
}
