package monitor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// fixture is what a scrape reads.
type fixture struct {
	*Metrics
	settings     *settings.Settings
	apps         []*v1alpha1.Application
	clusters     []live.Status
	repositories []source.Status
}

func (f *fixture) Apps() []*v1alpha1.Application { return f.apps }
func (f *fixture) Leads() bool                   { return true }
func (f *fixture) Parents() []client.Object      { return nil }
func (f *fixture) Settings() *settings.Settings  { return f.settings }

func newFixture(t testing.TB) *fixture {
	f := &fixture{settings: settings.New("argocd", nil, nil)}
	var err error
	f.Metrics, err = New(Inputs{
		Plane:        f,
		Clusters:     func([]settings.Cluster) []live.Status { return f.clusters },
		Repositories: func() []source.Status { return f.repositories },
	}, Options{})
	require.NoError(t, err)
	return f
}

func (f *fixture) scrape(t testing.TB) string {
	registry := prometheus.NewRegistry()
	registry.MustRegister(f.Metrics)
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, reply.Code)
	return reply.Body.String()
}

// addApp adds one whose last sync took three seconds.
func (f *fixture) addApp(name string) *v1alpha1.Application {
	app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: name}}
	app.Spec.Destination.Name = v1alpha1.InClusterName
	app.Status.OperationState = &v1alpha1.OperationState{
		Phase: v1alpha1.OperationSucceeded, StartedAt: metav1.Unix(100, 0), FinishedAt: new(metav1.Unix(103, 0)),
	}
	f.apps = append(f.apps, app)
	return app
}

func TestRepositoriesAreSpelledAsInArgoCDWithoutCredentials(t *testing.T) {
	for given, want := range map[string]string{
		" https://Example.com/Org/Shop.git\n":           "https://example.com/org/shop", //nolint:gocritic // The blanks are the case.
		"git@example.com:org/shop.git":                  "git@example.com/org/shop",
		"ssh://git@example.com:2222/shop":               "git@example.com:2222/shop",
		"https://example.com/shop@v1":                   "https://example.com/shop@v1",
		"ssh://git:hunter2@example.com/shop":            "git@example.com/shop",
		"https://hunter2@example.com/shop":              "https://example.com/shop",
		"https://me@corp:hun@ter#2@example.com/shop":    "https://example.com/shop",
		"https://example.com/shop.git?token=hunter2":    "https://example.com/shop",
		"oci://me:hunter2@example.com/charts":           "oci://example.com/charts",
		"me:hunter2@example.com:5000/charts":            "me@example.com/5000/charts",
		"https://me:hunter/2@example.com/not-a-url.git": "",
	} {
		assert.Equal(t, want, RepositoryLabel(given), given)
	}
}

func TestLabelsThatWouldShareANameAreRefused(t *testing.T) {
	_, err := New(Inputs{}, Options{AppLabels: []string{"team", " team", ""}})
	require.NoError(t, err)
	_, err = New(Inputs{}, Options{ClusterLabels: []string{"cost-center", "cost.center"}})
	require.EqualError(t, err, `--metrics-cluster-labels has "cost-center" and "cost.center", which would both be served as label_cost_center: remove one`)
}

func TestSyncsAddUpUntilTheAppMovesOrGoes(t *testing.T) {
	f := newFixture(t)
	app := f.addApp("cart")
	f.SyncEnded(app)
	f.SyncEnded(app)
	f.AppReconciled(app, time.Now())
	page := f.scrape(t)
	assert.Contains(t, page, `dry_run="false",name="cart",namespace="argocd",phase="Succeeded",project="default"} 2`)
	assert.Contains(t, page, `_seconds_total{dest_server="https://kubernetes.default.svc",name="cart",namespace="argocd",project="default"} 6`)
	assert.Contains(t, page, "argocd_app_reconcile_count")

	app.Spec.Project = "shop"
	f.SyncEnded(app)
	page = f.scrape(t)
	assert.Contains(t, page, `phase="Succeeded",project="shop"} 1`)
	assert.NotContains(t, page, `project="default"`)

	f.apps = nil
	assert.NotContains(t, f.scrape(t), "argocd_app")
	f.ForgetApp(client.ObjectKeyFromObject(app))
	assert.Empty(t, f.syncs)
}

func TestTwoCredentialsForOneAddressGiveOneSeries(t *testing.T) {
	f := newFixture(t)
	f.clusters = []live.Status{
		{Server: v1alpha1.InClusterServer, Version: "v1.34.3", Connected: true, Objects: 2},
		{Server: v1alpha1.InClusterServer, Objects: 3},
	}
	f.repositories = []source.Status{
		{URL: "https://a:b@example.com/shop", FetchedAt: time.Now().Add(-time.Hour), Failures: 4},
		{URL: "https://example.com/shop.git", FetchedAt: time.Now()},
	}
	page := f.scrape(t)
	assert.Contains(t, page, `argocd_cluster_connection_status{k8s_version="v1.34.3",server="https://kubernetes.default.svc"} 0`)
	assert.Contains(t, page, `argocd_cluster_api_resource_objects{server="https://kubernetes.default.svc"} 5`)
	assert.Contains(t, page, `argocd_cluster_cache_age_seconds{server="https://kubernetes.default.svc"} -1`)
	assert.Contains(t, page, `flotilla_repository_fetch_failures{repo="https://example.com/shop"} 4`)
	assert.Contains(t, page, `flotilla_repository_fetch_age_seconds{repo="https://example.com/shop"} 36`)
}

func TestAnAppThatHasSyncedAddsTwoSeries(t *testing.T) {
	f := newFixture(t)
	app := f.addApp("cart")
	f.AppReconciled(app, time.Now())
	assert.NotContains(t, f.scrape(t), "cart")
	f.SyncEnded(app)
	assert.Equal(t, 2, strings.Count(f.scrape(t), "cart"))
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkScrapeOfTenThousandApps(b *testing.B) {
	f := newFixture(b)
	for i := range 10_000 {
		f.addApp(fmt.Sprint("app-", i))
	}
	before := heapBytes()
	for _, app := range f.apps {
		f.SyncEnded(app)
	}
	kept := heapBytes() - before

	var page string
	for b.Loop() {
		page = f.scrape(b)
	}
	b.ReportMetric(kept/1e6, "MB-kept")
	b.ReportMetric(float64(len(page))/1e6, "MB-page")
}
