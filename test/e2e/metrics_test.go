package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func (w *world) scrape() string { return must(w.controller.Get(w.controller.MetricsURL)) }

// awaitSamples takes lines of the page, in which $HERE stands for the local cluster.
func (w *world) awaitSamples(lines ...string) {
	w.Helper()
	for _, line := range lines {
		line = strings.ReplaceAll(w.expand(line), "$HERE", v1alpha1.InClusterServer)
		w.await(func() error {
			if page := w.scrape(); !strings.Contains(page, "\n"+line+"\n") {
				name, _, _ := strings.Cut(strings.Fields(line)[0], "{")
				return fmt.Errorf("no line %s among %q", line, regexp.MustCompile(`(?m)^`+name+`.*`).FindAllString(page, -1))
			}
			return nil
		})
	}
}

func (w *world) awaitNoSample(words string) {
	w.Helper()
	sample := regexp.MustCompile(`(?m)^[^#\n]*` + regexp.QuoteMeta(words) + `.*`)
	w.await(func() error { return expect(sample.FindString(w.scrape()), "") })
}

func (w *world) repoLabel() string { return strings.TrimSuffix(strings.ToLower(w.repo.URL), ".git") }

func TestMetricsFollowAnAppUntilItIsDeleted(t *testing.T) {
	w := newWorld(t, "--metrics-application-labels=example.com/team,tier", "--metrics-application-conditions=ComparisonError")
	withLogin := strings.Replace(w.repo.URL, "://", "://deployer:hunter2@", 1)
	w.deploy("cart", files{"cart/c.yaml": configMap("a", "1")},
		"{metadata: {labels: {example.com/team: shop}}, spec: {source: {repoURL: '"+withLogin+"'}}}")
	w.sync("cart", "{dryRun: true}")
	w.awaitSamples(
		`argocd_app_info{autosync_enabled="true",dest_namespace="$NS",dest_server="$HERE",health_status="Healthy",name="cart",namespace="$PLANE",`+
			`operation="",project="default",repo="`+w.repoLabel()+`",sync_status="Synced"} 1`,
		`argocd_app_labels{label_example_com_team="shop",label_tier="",name="cart",namespace="$PLANE",project="default"} 1`,
		`argocd_app_sync_total{dest_server="$HERE",dry_run="false",name="cart",namespace="$PLANE",phase="Succeeded",project="default"} 1`,
		`argocd_app_sync_total{dest_server="$HERE",dry_run="true",name="cart",namespace="$PLANE",phase="Succeeded",project="default"} 1`,
		`flotilla_repository_fetch_failures{repo="`+w.repoLabel()+`"} 0`,
		"# TYPE argocd_app_sync_total counter", "# TYPE argocd_app_sync_duration_seconds_total counter", "# TYPE argocd_app_reconcile histogram",
	)
	assert.Positive(t, w.metric(`argocd_app_reconcile_count{dest_server="`+v1alpha1.InClusterServer+`",namespace="`+w.plane.namespace+`"}`))
	assert.NotContains(t, w.scrape(), "hunter2")

	w.push(files{"cart/web.yaml": deployment("web")})
	w.awaitSamples("flotilla_commit_to_synced_seconds_count 1")
	assert.Zero(t, w.metric("flotilla_commit_to_live_seconds_count"), "it is not yet Healthy")
	w.makeReady("web")
	w.awaitSamples("flotilla_commit_to_live_seconds_count 1")
	assert.Greater(t, w.metric("flotilla_commit_to_live_seconds_sum"), w.metric("flotilla_commit_to_synced_seconds_sum"))

	w.push(files{"cart/c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {"})
	w.awaitSamples(`argocd_app_condition{condition="ComparisonError",name="cart",namespace="$PLANE",project="default"} 1`)

	w.plane.delete("applications/cart")
	w.awaitNoSample("argocd_")

	w.deploy("cart", files{"cart/c.yaml": configMap("a", "2")})
	w.awaitSamples(`argocd_app_sync_total{dest_server="$HERE",dry_run="false",name="cart",namespace="$PLANE",phase="Succeeded",project="default"} 1`)
}

func TestMetricsShowAnOutageOfAClusterAndOfARepository(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cmd-params-cm}, data: {controller.metrics.cluster.labels: region}}")
	w.start()
	remote, _ := w.registerFlaky()
	w.plane.edit("secrets/remote", "metadata: {labels: {region: north}}")
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote)
	found := regexp.MustCompile(`argocd_cluster_info\{(k8s_version="v1\.[^"]+"),name="remote",(server="[^"]+")\} 1`).FindStringSubmatch(w.scrape())
	require.NotNil(t, found)
	version, server := found[1], found[2]
	connection := "argocd_cluster_connection_status{" + version + "," + server + "}"
	w.awaitSamples(connection+" 1", `argocd_cluster_labels{label_region="north",name="remote",`+server+"} 1",
		`argocd_app_k8s_request_total{dry_run="false",name="",namespace="",project="",resource_kind="configmaps",resource_namespace="",`+
			`response_code="201",`+server+`,verb="Patch"} 1`)
	for _, sample := range []string{
		"argocd_cluster_api_resources{", "argocd_cluster_api_resource_objects{", "argocd_cluster_cache_age_seconds{",
		`argocd_cluster_events_total{group="",kind="ConfigMap",`,
	} {
		w.await(func() error { return expect(w.metric(sample+server+"}") > 0, true) })
	}

	remote.fault.Store(new(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }))
	remote.cut()
	w.awaitSamples(connection + " 0")
	remote.fault.Store(nil)
	w.awaitSamples(connection + " 1")

	repo := `{repo="` + w.repoLabel() + `"}`
	ageBefore := w.metric("flotilla_repository_fetch_age_seconds" + repo)
	w.git.SetDown(true)
	w.controller.Pushed(w.repo.URL)
	w.await(func() error { return expect(w.metric("flotilla_repository_fetch_failures"+repo) > 0, true) })
	ageInOutage := w.metric("flotilla_repository_fetch_age_seconds" + repo)
	assert.Greater(t, ageInOutage, ageBefore, "a failed try is no fetch")
	w.git.SetDown(false)
	w.awaitSamples("flotilla_repository_fetch_failures" + repo + " 0")
	w.await(func() error {
		w.controller.Pushed(w.repo.URL)
		return expect(w.metric("flotilla_repository_fetch_age_seconds"+repo) < ageInOutage, true)
	})

	// No client can be made from these, so no watch is left to fail.
	for _, config := range []string{`{"execProviderConfig": {"command": "no-such-helper"}}`, "{"} {
		w.plane.edit("secrets/remote", "stringData: {config: '{}'}")
		w.awaitSamples(connection + " 1")
		w.plane.edit("secrets/remote", "stringData: {config: '"+config+"'}")
		w.awaitSamples(`argocd_cluster_connection_status{k8s_version="",` + server + "} 0")
	}
	w.plane.delete("secrets/remote")
	w.awaitNoSample("argocd_cluster_")
}

func TestMetricsOfSetsAndHoldsFeedTheAlertsAndTheBoard(t *testing.T) {
	w := newIdleWorld(t)
	hook := w.webInbox()
	w.plane.configureNotifications(map[string]string{"service.webhook.hook": "url: " + hook.address}, nil)
	w.start("--leader-elect", "--metrics-applicationset-labels=team")
	w.launch([]string{"a", "b", "c"}, "metadata: {labels: {team: shop}}")
	w.deploy("heard", files{"heard/c.yaml": configMap("heard", "1")}, subscribe("on-deployed.hook", ""))
	w.push(without("a", "b", "c"))
	hold := w.awaitHold("applicationsets/fleet", 3)
	const set = `{kind="ApplicationSet",name="fleet",namespace="$PLANE"}`
	w.awaitSamples("flotilla_leader 1", "flotilla_deletion_held"+set+" 1", "flotilla_deletions_awaiting_approval"+set+" 3",
		"flotilla_parent_failing"+set+" 0",
		`argocd_appset_info{name="fleet",namespace="$PLANE",resource_update_status="ApplicationSetUpToDate"} 1`,
		`argocd_appset_owned_applications{name="fleet",namespace="$PLANE"} 3`,
		`argocd_appset_labels{label_team="shop",name="fleet",namespace="$PLANE"} 1`,
		`flotilla_notifications_total{result="delivered",service="hook"} 1`)
	assert.Positive(t, w.metric(w.expand(`argocd_appset_reconcile_count{name="fleet",namespace="$PLANE"}`)))

	page := w.scrape()
	assertServesWhatIsShipped(t, page)
	assertNoPanelIsEmpty(t, page)

	leader := w.controller
	w.start("--leader-elect")
	idle := w.scrape()
	assert.Contains(t, idle, "process_resident_memory_bytes")
	assert.NotRegexp(t, `(?m)^(argocd_|flotilla_(leader|applications|deletion|parent|repository))`, idle)
	w.controller = leader

	w.plane.edit("applicationsets/fleet", approve(hold))
	w.awaitNoSample("flotilla_deletion")
	w.plane.edit("applicationsets/fleet", "spec: {generators: [{git: {repoURL: $REPO, revision: absent, directories: [{path: apps/*}]}}]}")
	w.awaitSamples("flotilla_parent_failing" + set + " 1")
	w.plane.delete("applicationsets/fleet")
	w.awaitNoSample(`"fleet"`)
}

func TestMetricsShowAnAppsHoldAndASourcesFailure(t *testing.T) {
	w := newWorld(t)
	w.deploy("root", childApps("a", "b", "c"), inPlane)
	gone := withoutChildApps("a", "b", "c")
	gone["root/c.yaml"] = configMap("stays", "1")
	w.push(gone)
	const app = `{kind="Application",name="root",namespace="$PLANE"}`
	w.awaitSamples("flotilla_deletion_held"+app+" 1", "flotilla_deletions_awaiting_approval"+app+" 3")

	w.plane.apply(appsSource("spec: {repoURL: $REPO/absent}"))
	w.awaitSamples(`flotilla_parent_failing{kind="AppsSource",name="shop",namespace="$PLANE"} 1`)
}

func assertServesWhatIsShipped(t *testing.T, page string) {
	shipped := ""
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		shipped += scope.ReadFile(t, scope.Root(t), "config", "monitoring", file)
	}
	names := regexp.MustCompile(`\b(flotilla|argocd|workqueue|rest_client|process|go)_\w+`).FindAllString(shipped, -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		isServed := strings.Contains(page, "\n"+name+"{") || strings.Contains(page, "\n"+name+" ")
		assert.True(t, isServed, "the alerts or the board use %s", name)
	}
}

// assertNoPanelIsEmpty has promtool run each query of the board on the page, as if that had been scraped for five minutes.
func assertNoPanelIsEmpty(t *testing.T, page string) {
	type series struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	var input []series
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`).FindAllStringSubmatch(page, -1) {
		value := strconv.FormatFloat(must(strconv.ParseFloat(sample[3], 64)), 'f', -1, 64)
		input = append(input, series{Series: sample[1] + `{job="flotilla",` + sample[2] + "}", Values: value + "x5"})
	}

	queries := harness.BoardQueries(t)
	require.NotEmpty(t, queries)
	cases := fmt.Sprintf("tests:\n- interval: 1m\n  input_series: %s\n  promql_expr_test:\n", must(json.Marshal(input)))
	for _, query := range queries {
		cases += fmt.Sprintf("  - {expr: %q, eval_time: 5m, exp_samples: [{labels: '{}', value: 1}]}\n", "group("+query+")")
	}
	harness.Promtool(t, "test", "rules", scope.WriteFile(t, t.TempDir(), "board.yaml", cases))
}
