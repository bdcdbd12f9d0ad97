package live_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestARestoredClusterIsListedAgain(t *testing.T) {
	for name, version := range map[string]int{"versions went back": 10, "versions have caught up": 1000} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, newAPIServer(t, true), live.Options{})
			f.server.put(widget("changed", "a", 2))
			f.server.put(widget("lost", "a", 1))
			view := f.watch("a", f.remote("a"))
			before := view.Get(keyOf("changed"))
			// The watch never shows this write, so the cache holds a version from beyond the watch.
			f.server.muteWatches()
			_, err := view.Send(t.Context(), widget("written", "a", 1), apply)
			require.NoError(t, err)
			wakes := f.wakes.Load()

			f.server.restore(version, widget("changed", "a", 1))

			f.await(func() bool { return len(view.Owned("a")) == 1 })
			assert.NotEqual(t, before.Content, view.Get(keyOf("changed")).Content)
			assert.Greater(t, f.wakes.Load(), wakes)

			f.server.put(widget("lost", "a", 1))
			f.await(func() bool { return view.Get(keyOf("lost")) != nil })
		})
	}
}

func TestAWatchThatKeepsFailingIsReported(t *testing.T) {
	t.Parallel()
	// The cases mostly wait for backoffs, so all run at once, however few processors there are.
	var cases sync.WaitGroup
	defer cases.Wait()

	for name, c := range map[string]struct{ stream, want string }{
		"error event": {`{"type": "ERROR", "object": {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 500,
			"message": "conversion webhook failed"}}`, "conversion webhook failed"},
		"always expired": {`{"type": "ERROR", "object": {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 410,
			"reason": "Expired"}}`, "expired"},
		"not JSON":       {"<html>", "not a watch event"},
		"not an event":   {`{"hello": 1}`, "not a watch event"},
		"closed at once": {"", "closed"},
	} {
		test := func(t *testing.T) {
			f := newFixture(t, newAPIServer(t, true), live.Options{})
			view := f.watch("a", f.remote("a"))
			wakes := f.wakes.Load()

			fault := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.stream) })
			f.server.watchFault.Store(&fault)
			f.server.endWatches()
			f.await(func() bool { return view.Watch(widgetKind) != nil })
			assert.ErrorContains(t, view.Watch(widgetKind), c.want)

			// Each new attempt opens, and must not clear the error for a moment.
			attempts := len(f.server.received("WATCH"))
			f.await(func() bool { return len(f.server.received("WATCH")) >= attempts+2 })
			assert.Equal(t, wakes+1, f.wakes.Load())

			f.server.watchFault.Store(nil)
			f.await(func() bool { return view.Watch(widgetKind) == nil })
		}
		cases.Go(func() { t.Run(name, test) })
	}
}

// The cases share one wait, since each takes most of the time that is promised.
func TestAHungConnectionShowsWithin45Seconds(t *testing.T) {
	t.Parallel()
	local := settings.Cluster{Name: v1alpha1.InClusterName, Server: v1alpha1.InClusterServer}
	var cases sync.WaitGroup
	for _, name := range []string{"remote HTTP/2", "remote HTTP/1.1", "local HTTP/2", "local HTTP/1.1"} {
		f := newFixture(t, newAPIServer(t, strings.HasSuffix(name, "2")), live.Options{})
		target := f.remote("a")
		if strings.HasPrefix(name, "local") {
			target = local
		}
		view := f.watch("a", target)
		wakes := f.wakes.Load()

		f.server.frozen.Store(true)
		cases.Go(func() {
			assert.Eventually(t, func() bool { return f.wakes.Load() > wakes }, 45*time.Second, tick, name)
			var unreachable *live.UnreachableError
			assert.ErrorAs(t, view.Watch(widgetKind), &unreachable, name)
		})
	}
	cases.Wait()
}

func TestAWatchThatEndsOnTimeIsResumedWithNoList(t *testing.T) {
	t.Parallel()
	// Only over HTTP/1.1 is a watch short enough to wait for.
	f := newFixture(t, newAPIServer(t, false), live.Options{})
	view := f.watch("a", f.remote("a"))
	wakes := f.wakes.Load()

	f.await(func() bool { return len(f.server.received("WATCH")) == 2 })
	assert.Len(t, f.server.received(http.MethodGet), 1)
	assert.Equal(t, wakes, f.wakes.Load())

	f.server.put(widget("one", "a", 1))
	f.await(func() bool { return view.Get(keyOf("one")) != nil })
}

func TestAPanicInTheBackgroundShowsOnTheApp(t *testing.T) {
	for name, path := range map[string]string{"discovery": "/version", "list": "/apis/example.com/v1/widgets"} {
		t.Run(name, func(t *testing.T) {
			var mended atomic.Bool
			wrap := func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(r *http.Request) (*http.Response, error) {
					if r.URL.Path == path && !mended.Load() {
						panic("a bug")
					}
					return next.RoundTrip(r)
				})
			}
			f := newFixture(t, newAPIServer(t, true), live.Options{WrapTransport: wrap})
			view, err := f.clusters.View(types.NamespacedName{Name: "a"}, "a", f.remote("a"), f.settings, nil)
			require.NoError(t, err)

			f.await(func() bool { return strings.Contains(view.Watch(widgetKind).Error(), "a bug") })
			mended.Store(true)
			f.await(func() bool { return view.Watch(widgetKind) == nil })
		})
	}
}
