package operate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// A real server opens a watch too quickly for a test to end meanwhile.
func TestFollowingEndsQuietlyWhileItsWatchIsStillOpening(t *testing.T) {
	const list = `{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationList", "items": [{"metadata": {"name": "web"}}]}`
	opening := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		switch {
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
		case query.Has("watch"):
			close(opening)
			<-r.Context().Done()
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, list)
		}
	}))
	defer server.Close()
	client, err := Connect(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	var logged []string
	ctx := klog.NewContext(t.Context(), funcr.New(func(_, line string) { logged = append(logged, line) }, funcr.Options{}))
	require.NoError(t, Follow(ctx, client, v1alpha1.KindApplication, Selection{}, nil, func(*v1alpha1.Application, bool) (bool, error) {
		scope.Receive(t, opening)
		return true, nil
	}))
	assert.Empty(t, logged)
}
