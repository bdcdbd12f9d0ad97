package e2e_test

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// beforeWatches runs a step just before each watch is asked for.
type beforeWatches struct {
	next http.RoundTripper
	step func()
}

func (b beforeWatches) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Has("watch") {
		b.step()
	}
	return b.next.RoundTrip(request)
}

// clientThatJustMisses gives the commands' client, with an app that is deleted after any read and before the first watch.
func (w *world) clientThatJustMisses(name string) *operate.Client {
	w.plane.apply(application(name))
	app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: w.plane.namespace, Name: name}}
	deleteApp := sync.OnceFunc(func() { assert.NoError(w, w.cluster.Client.Delete(w.Context(), app)) })
	config := rest.CopyConfig(w.cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return beforeWatches{next: next, step: deleteApp} })
	client, err := operate.Connect(config)
	require.NoError(w, err)
	return client
}

func TestWaitEndsForAnAppThatGoesJustBeforeItsWatch(t *testing.T) {
	w := newIdleWorld(t)
	wait := operate.Wait{Client: w.clientThatJustMisses("a"), Timeout: *patience}

	err := wait.Run(w.Context(), operate.Subjects{Apps: []types.NamespacedName{{Namespace: w.plane.namespace, Name: "a"}}})
	assert.ErrorContains(t, err, "it was deleted")
}

func TestWatchedTreeLosesAnAppThatGoesJustBeforeItsWatch(t *testing.T) {
	w := newIdleWorld(t)
	client := w.clientThatJustMisses("a")
	selection := operate.Selection{Namespace: w.plane.namespace}
	hierarchy, err := client.Hierarchy(w.Context(), selection)
	require.NoError(t, err)
	require.Len(t, hierarchy.Nodes(), 1)

	ctx, stop := context.WithCancel(w.Context())
	ended := make(chan error, 1)
	go func() { ended <- client.Track(ctx, selection, hierarchy) }()
	w.await(func() error { return expect(len(hierarchy.Nodes()), 0) })
	stop()
	assert.ErrorIs(t, scope.Receive(t, ended), context.Canceled)
}
