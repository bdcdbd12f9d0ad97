package live_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// bySize finds a Widget of size 1 healthy, and never ends for one of size 0.
const bySize = `
while obj.spec.size == 0 do end
if obj.spec.size == 1 and obj.status == nil then return {status = "Healthy"} end
return {status = "Degraded"}`

func newScriptedFixture(t *testing.T) *fixture {
	scripts := map[string]settings.HealthScript{"example.com/Widget": {Source: bySize}}
	return newFixture(t, newAPIServer(t, true), live.Options{HealthScripts: scripts})
}

func (f *fixture) awaitHealth(view *live.View, name string, want v1alpha1.HealthStatusCode) {
	f.Helper()
	f.await(func() bool { return view.Get(keyOf(name)).Health.Status == want })
}

func TestAnEndlessCheckHoldsUpNoWatch(t *testing.T) {
	f := newScriptedFixture(t)
	for i := range 60 {
		f.server.put(widget(fmt.Sprint("unowned-", i), "", 0))
		f.server.put(widget(fmt.Sprint("foreign-", i), "of-another-installation", 0))
	}
	f.server.put(widget("own", "a", 0))
	view := f.watch("a", f.remote("a"))

	f.await(func() bool {
		own := view.Owned("a")[0]
		assert.NotEqual(t, v1alpha1.HealthHealthy, own.Health.Status)
		assert.NotEmpty(t, own.Health.Status, "no status counts as healthy")
		return own.BadScript
	})
	assert.Contains(t, view.Get(keyOf("own")).Health.Message, "longer than the limit")
}

func TestChecksFollowTheObject(t *testing.T) {
	f := newScriptedFixture(t)
	f.server.put(widget("own", "a", 1))
	f.server.put(widget("later", "b", 1))
	view := f.watch("a", f.remote("a"))
	f.awaitHealth(view, "own", v1alpha1.HealthHealthy)
	f.awaitHealth(f.watch("b", f.remote("a")), "later", v1alpha1.HealthHealthy)

	wakes := f.wakes.Load()
	failing := widget("own", "a", 1)
	failing.Object["status"] = map[string]any{"failing": true}
	f.server.put(failing)
	f.await(func() bool { return f.wakes.Load() > wakes })
	f.awaitHealth(view, "own", v1alpha1.HealthDegraded)

	_, err := view.Send(t.Context(), widget("own", "a", 1), apply)
	require.NoError(t, err)
	f.awaitHealth(view, "own", v1alpha1.HealthHealthy)
	assert.Len(t, f.server.received(http.MethodGet), 1, "the check of a marked object needs no request")
}

func TestAWrittenObjectIsNotHealthyBeforeItsCheck(t *testing.T) {
	f := newScriptedFixture(t)
	f.server.put(widget("own", "a", 1))
	view := f.watch("a", f.remote("a"))
	f.awaitHealth(view, "own", v1alpha1.HealthHealthy)

	reply, err := view.Send(t.Context(), widget("own", "a", 0), apply)

	require.NoError(t, err)
	assert.Equal(t, v1alpha1.HealthProgressing, reply.Health.Status)
	pendingOrFailed := []v1alpha1.HealthStatusCode{v1alpha1.HealthProgressing, v1alpha1.HealthUnknown}
	assert.Contains(t, pendingOrFailed, view.Get(keyOf("own")).Health.Status)
}

func TestAnUnownedObjectIsCheckedOnceAnAppAsks(t *testing.T) {
	f := newScriptedFixture(t)
	f.server.put(widget("unowned", "", 2))
	view := f.watch("a", f.remote("a"))

	f.awaitHealth(view, "unowned", v1alpha1.HealthDegraded)
	f.server.put(widget("unowned", "", 1))
	f.awaitHealth(view, "unowned", v1alpha1.HealthHealthy)
}
