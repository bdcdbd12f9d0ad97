package live_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/live"
)

func TestWhatWakesAnApp(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*apiServer)
		wakes  bool
	}{
		"its own object changes":           {func(s *apiServer) { s.put(widget("own", "a", 2)) }, true},
		"its own object goes":              {func(s *apiServer) { s.remove("own") }, true},
		"another app takes its object":     {func(s *apiServer) { s.put(widget("own", "b", 1)) }, true},
		"an object that it wants appears":  {func(s *apiServer) { s.put(widget("wanted", "", 1)) }, true},
		"only a resource version changes":  {func(s *apiServer) { s.put(widget("own", "a", 1)) }, false},
		"another app's object changes":     {func(s *apiServer) { s.put(widget("other", "b", 1)) }, false},
		"it has stopped wanting an object": {func(s *apiServer) { s.put(widget("forgotten", "", 1)) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, newAPIServer(t, true), live.Options{})
			f.server.put(widget("own", "a", 1))
			view := f.watch("a", f.remote("a"))
			view.Get(keyOf("forgotten"))
			view.Begin("")
			require.NoError(t, view.Watch(widgetKind))
			view.Get(keyOf("own"))
			view.Get(keyOf("wanted"))
			view.End()
			wakes := f.wakes.Load()

			c.change(f.server)
			// Events arrive in order, so the change has been seen once this object has.
			f.server.put(widget("last", "nobody", 1))
			f.await(func() bool { return len(view.Owned("nobody")) == 1 })

			assert.Equal(t, c.wakes, f.wakes.Load() > wakes)
		})
	}
}

func TestAWriteShowsBeforeTheWatchBringsIt(t *testing.T) {
	f := newFixture(t, newAPIServer(t, true), live.Options{})
	view := f.watch("a", f.remote("a"))
	f.server.muteWatches()
	wakes := f.wakes.Load()

	_, err := view.Send(t.Context(), widget("one", "a", 1), live.Write{Verb: http.MethodPatch, DryRun: true})
	require.NoError(t, err)
	assert.Nil(t, view.Get(keyOf("one")), "a dry run stores nothing")

	reply, err := view.Send(t.Context(), widget("one", "a", 1), apply)
	require.NoError(t, err)
	assert.Equal(t, reply.Object, view.Get(keyOf("one")))

	require.NoError(t, view.Delete(t.Context(), reply.Object, metav1.DeletePropagationBackground))
	assert.True(t, view.Get(keyOf("one")).Terminating)
	assert.Equal(t, wakes, f.wakes.Load(), "an app is not woken by its own writes")
}

func TestWhatWakesAnAppBeforeTheReplyToItsWrite(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*apiServer, http.ResponseWriter)
		wakes     bool
	}{
		"the watch shows only the write":  {func(*apiServer, http.ResponseWriter) {}, false},
		"someone else changes the object": {func(s *apiServer, _ http.ResponseWriter) { s.put(widget("own", "a", 2)) }, true},
		"someone deletes the object":      {func(s *apiServer, _ http.ResponseWriter) { s.remove("own") }, true},
		"the write is made, and fails":    {func(_ *apiServer, w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, newAPIServer(t, true), live.Options{})
			view := f.watch("a", f.remote("a"))
			f.server.beforeReply.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				c.meanwhile(f.server, w)
				// Events arrive in order, so the others have been seen once this one has.
				f.server.put(widget("last", "nobody", 1))
				assert.Eventually(t, func() bool { return len(view.Owned("nobody")) == 1 }, timeout, tick)
			})))
			wakes := f.wakes.Load()

			_, _ = view.Send(t.Context(), widget("own", "a", 1), apply)

			assert.Equal(t, c.wakes, f.wakes.Load() > wakes)
		})
	}
}

func TestAKindIsUnknownOnlyAfterAFreshDiscovery(t *testing.T) {
	f := newFixture(t, newAPIServer(t, true), live.Options{})
	view := f.watch("a", f.remote("a"))
	gadget := widgetKind.GroupVersion().WithKind("Gadget")

	require.ErrorIs(t, view.Watch(gadget), live.ErrPending)
	f.await(func() bool { return errors.Is(view.Watch(gadget), live.ErrUnknownKind) })
}

func TestNewer(t *testing.T) {
	for name, c := range map[string]struct {
		version, than string
		want          bool
	}{
		"by number, not by text": {"10", "9", true},
		"older":                  {"9", "10", false},
		"the same":               {"9", "9", false},
		"than none":              {"1", "", true},
		"opaque and different":   {"a", "b", true},
		"opaque and the same":    {"a", "a", false},
	} {
		assert.Equal(t, c.want, live.Newer(c.version, c.than), name)
	}
}
