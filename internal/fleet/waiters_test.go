package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEventWakesItsOwnWaitersOnce(t *testing.T) {
	var woken []string
	w := newWaiters(Options{
		WakeApp:    func(app Name) { woken = append(woken, "Application "+app.String()) },
		WakeParent: func(parent Parent) { woken = append(woken, parent.String()) },
	})
	database := named("database")
	w.add(renderOf(database), appReader(named("web")))
	w.add(renderOf(database), appReader(named("web")))
	w.add(renderOf(database), parentReader(set))
	w.add(progressOf(database), appReader(named("waits-for-progress")))
	w.add(generationOf(Parent{Kind: set.Kind, Name: database}), appReader(named("waits-for-a-namesake")))

	w.notify(renderOf(database))
	w.notify(renderOf(database))

	assert.ElementsMatch(t, []string{"Application argocd/web", "ApplicationSet argocd/set"}, woken)
}

func TestWaiterMayWaitAgainWhileItIsWoken(t *testing.T) {
	awaited := renderOf(named("database"))
	wakes := 0
	var w *waiters
	waitAgain := func(app Name) {
		wakes++
		w.add(awaited, appReader(app))
	}
	w = newWaiters(Options{WakeApp: waitAgain})
	w.add(awaited, appReader(named("web")))

	w.notify(awaited)
	w.notify(awaited)

	assert.Equal(t, 2, wakes)
}
