package live_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestSecretsWithOneServerKeepTheirOwnCredentials(t *testing.T) {
	f := newFixture(t, newAPIServer(t, true), live.Options{})
	for _, name := range []string{"a", "b"} {
		view := f.watch(name, f.remote(name, name))
		_, err := view.Send(t.Context(), widget(name, name, 1), apply)
		require.NoError(t, err)
	}

	assert.Equal(t, []request{
		{http.MethodGet, "/apis/example.com/v1/namespaces/a/widgets", "token-a"},
		{http.MethodGet, "/apis/example.com/v1/namespaces/b/widgets", "token-b"},
	}, f.server.received(http.MethodGet))
	writes := f.server.received(http.MethodPatch)
	assert.Equal(t, []string{"token-a", "token-b"}, []string{writes[0].token, writes[1].token})
}

func TestAViewLastsUntilItsSecretChanges(t *testing.T) {
	f := newFixture(t, newAPIServer(t, true), live.Options{})
	app := types.NamespacedName{Name: "a"}
	target := f.remote("a")
	first := f.watch("a", target)
	f.watch("b", target)
	assert.Len(t, f.server.received(http.MethodGet), 1, "apps of one Secret share a watch")

	same, err := f.clusters.View(app, "a", target, settings.New("argocd", nil, nil), first)
	require.NoError(t, err)
	assert.Same(t, first, same)

	target.Config.BearerToken = "rotated"
	next, err := f.clusters.View(app, "a", target, settings.New("argocd", nil, nil), first)
	require.NoError(t, err)
	f.await(func() bool { return next.Watch(widgetKind) == nil })
	assert.Equal(t, "rotated", f.server.received(http.MethodGet)[1].token)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAWrappersRefusalIsUnreachable(t *testing.T) {
	refuseWrites := func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				return nil, errors.New("the Lease may have run out")
			}
			return next.RoundTrip(r)
		})
	}
	f := newFixture(t, newAPIServer(t, true), live.Options{WrapTransport: refuseWrites})

	_, err := f.watch("a", f.remote("a")).Send(t.Context(), widget("one", "a", 1), apply)

	var unreachable *live.UnreachableError
	require.ErrorAs(t, err, &unreachable)
	assert.Equal(t, "the Lease may have run out", unreachable.Cause)
	assert.Empty(t, f.server.received(http.MethodPatch))
}
