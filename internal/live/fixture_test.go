package live_test

import (
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestMain(m *testing.M) {
	health.RunWorkerIfAsked()
	os.Exit(m.Run())
}

const (
	timeout = 30 * time.Second
	tick    = 10 * time.Millisecond
)

var (
	widgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
	apply      = live.Write{Verb: http.MethodPatch}
)

func keyOf(name string) resource.Key { return resource.NewKey(widgetKind.GroupKind(), "shop", name) }

// widget is marked as the owner's, unless that is empty.
func widget(name, owner string, size int64) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"size": size}}}
	object.SetGroupVersionKind(widgetKind)
	object.SetNamespace("shop")
	object.SetName(name)
	object.SetUID(types.UID("uid-" + name))
	if owner != "" {
		object.SetAnnotations(map[string]string{v1alpha1.AnnotationTrackingID: owner + ":example.com/Widget:shop/" + name})
	}
	return object
}

// fixture is Clusters with one API server, which is also the local cluster.
type fixture struct {
	*testing.T
	server   *apiServer
	clusters *live.Clusters
	settings *settings.Settings
	// wakes counts how often any app was woken.
	wakes atomic.Int64
}

func newFixture(t *testing.T, server *apiServer, options live.Options) *fixture {
	f := &fixture{T: t, server: server, settings: settings.New("argocd", nil, nil)}
	options.Local = &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	options.Wake = func(types.NamespacedName) { f.wakes.Add(1) }
	f.clusters = live.NewClusters(t.Context(), options)
	return f
}

// remote registers the server as a Secret does.
func (f *fixture) remote(secret string, namespaces ...string) settings.Cluster {
	return settings.Cluster{
		Secret: secret, Name: secret, Server: f.server.URL, Namespaces: namespaces,
		Config: settings.ClusterConfig{BearerToken: "token-" + secret, TLS: settings.TLSConfig{Insecure: true}},
	}
}

// watch gives an app's view once it knows the Widgets.
func (f *fixture) watch(app string, target settings.Cluster) *live.View {
	f.Helper()
	view, err := f.clusters.View(types.NamespacedName{Name: app}, app, target, f.settings, nil)
	require.NoError(f, err)
	view.Begin("")
	f.await(func() bool { return view.Watch(widgetKind) == nil })
	return view
}

func (f *fixture) await(condition func() bool) {
	f.Helper()
	require.Eventually(f, condition, timeout, tick)
}
