package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// badIsDegraded lets a commit decide an app's health.
var badIsDegraded = map[string]string{"resource.customizations.useOpenLibs.ConfigMap": "true", "resource.customizations.health.ConfigMap": `
if obj.data ~= nil and string.sub(obj.data.value or "", 1, 3) == "bad" then
  return {status = "Degraded", message = "it is bad"}
end
return {status = "Healthy"}`}

// unfinishedManifest fails to render, and does not look like some other tool's file, which discovery would leave out.
const unfinishedManifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {"

// pipeline is a source named shop, whose environments each have a namespace.
type pipeline struct {
	*world
	staging, canary, prod place
}

func newPipeline(t *testing.T) *pipeline {
	w := newIdleWorld(t)
	w.configure(badIsDegraded)
	w.start()
	return &pipeline{world: w, staging: w.in("$NS-staging"), canary: w.in("$NS-canary"), prod: w.in("$NS-prod")}
}

// environment takes the other fields as YAML.
func environment(name, fields string) string {
	return "{name: " + name + ", defaults: {destination: {namespace: $NS-" + name + "}}, " + fields + "}"
}

func (p *pipeline) setEnvironments(environments ...string) {
	p.plane.apply(`{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: shop, annotations: {flotilla.dev/max-deletions: 100%}},
  spec: {repoURL: $REPO, environments: [` + strings.Join(environments, ", ") + `]}}`)
}

func (p *pipeline) prodFollowsStaging(fields string) {
	p.setEnvironments(environment("staging", ""), environment("prod", "follows: staging, "+fields))
}

func awaitsPromotion(words ...string) appCheck {
	return condition(flotilla.ConditionPromotionPending, words...)
}

func TestReleasePassesThreeEnvironmentsAndABrokenAppHoldsBackNoOther(t *testing.T) {
	p := newPipeline(t)
	first := p.commit(folders("a", "b", "c"))
	p.setEnvironments(
		environment("staging", ""),
		environment("canary", "follows: staging, promotion: {soak: 1s}"),
		environment("prod", "follows: canary, promotion: {manual: true}"),
	)
	for _, name := range []string{"a", "b", "c"} {
		p.app(name+"-prod", awaitsPromotion("flotilla promote "+name+" --to prod"))
	}
	assert.Equal(t, absent, p.prod.value("a"))
	assert.Contains(t, p.flotilla(1, "app", "sync", "a-prod"), "no commit has been promoted")
	p.flotilla(0, "promote", "--all", "--to", "prod")
	p.flotilla(0, "app", "wait", "shop")
	assert.Equal(t, "1", p.prod.value("c"))

	untouched := p.app("c-prod", synced).ResourceVersion
	release := p.push(files{"apps/a/config.yaml": configMap("a", "2"), "apps/b/config.yaml": configMap("b", "bad")})
	p.app("a-canary", synced, at(release))
	p.app("a-prod", awaitsPromotion(release[:7]+" is ready"))
	p.app("b-canary", synced, at(first), awaitsPromotion(release[:7], "b-staging"))
	assert.Equal(t, untouched, p.app("c-prod").ResourceVersion, "a commit costs only the apps that it touches")
	assert.Regexp(t, `a +prod +`+first[:7]+` .* `+release[:7]+` .*flotilla promote a --to prod`, p.flotilla(0, "envs", "shop"))
	assert.Contains(t, p.flotilla(1, "app", "wait", "b-prod", "--timeout", "1h"), "b-staging, which fails: ConfigMap b is Degraded")

	// Neither a restart nor a later commit that is broken changes what is ready, and self-heal holds the promoted commit.
	p.push(files{"apps/a/config.yaml": configMap("a", "bad")})
	p.staging.awaitValue("a", "bad")
	p.restart()
	p.prod.edit("configmaps/a", "data: {value: by-hand}")
	p.prod.awaitValue("a", "1")
	assert.Contains(t, p.flotilla(1, "promote", "b", "--to", "prod"), "nothing that is ready")
	assert.Contains(t, p.flotilla(0, "promote", "a", "--to", "prod"), "promoted to "+release[:7])
	p.flotilla(0, "app", "wait", "a-prod", "--revision", release)
	assert.Equal(t, []string{"2", "2", "1", "1"}, []string{p.canary.value("a"), p.prod.value("a"), p.canary.value("b"), p.prod.value("b")})
	history := p.app("a-prod").Status.History
	assert.NotEmpty(t, history[len(history)-1].InitiatedBy.Username)
	p.plane.awaitEvent("a-prod", "Promoted to "+release)
}

func overlays(app, staging, prod string) files {
	content := files{}
	for name, value := range map[string]string{"staging": staging, "prod": prod} {
		if value != "" {
			content["apps/"+app+"/overlays/"+name+"/config.yaml"] = configMap(app, value)
		}
	}
	return content
}

func TestCommitForOneEnvironmentAlone(t *testing.T) {
	p := newPipeline(t)
	p.commit(overlays("web", "1", "1"))
	p.commit(overlays("only", "", "1"))
	p.prodFollowsStaging("")
	p.prod.awaitValue("web", "1")
	p.prod.awaitValue("only", "1")
	assert.Empty(t, promotion.LeaderOf(p.app("only-prod")))

	leader := p.app("web-staging", synced).ResourceVersion
	proven := p.push(overlays("web", "", "2"))
	p.app("web-prod", synced, at(proven), noConditions)
	assert.Equal(t, leader, p.app("web-staging").ResourceVersion)

	p.push(overlays("web", "bad", ""))
	p.app("web-staging", health(v1alpha1.HealthDegraded))
	assert.Equal(t, proven, p.settle("web-prod").Status.Sync.Revision, "a refresh names no commit that is not proven")
	p.push(overlays("web", "", "3"))
	p.app("web-prod", awaitsPromotion("web-staging"))
	assert.Equal(t, "2", p.prod.value("web"))
	p.push(overlays("web", "mended", ""))
	p.prod.awaitValue("web", "3")

	p.push(files{"apps/web/overlays/prod/broken.yaml": unfinishedManifest})
	p.app("web-prod", synced, condition(flotilla.ConditionPromotionError, "broken.yaml"))
}

func TestSettingsArePromotedWithTheirCommit(t *testing.T) {
	p := newPipeline(t)
	settings := func(value string) files {
		return files{"charts/web/.argocd-app": "helm: {parameters: [{name: value, value: " + value + "}]}"}
	}
	p.commit(files{
		"charts/web/Chart.yaml":       chartYAML,
		"charts/web/templates/c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {value: {{ .Values.value }} }",
	})
	p.commit(settings("one"))
	p.prodFollowsStaging("")
	p.prod.awaitValue("web", "one")

	p.push(settings("bad"))
	p.staging.awaitValue("web", "bad")
	p.app("web-prod", synced, awaitsPromotion())
	p.restart()
	p.settle("web-prod")
	assert.Equal(t, "one", p.prod.value("web"))
	p.flotilla(0, "app", "diff", "web-prod", "--exit-code")

	p.push(settings("two"))
	p.prod.awaitValue("web", "two")
}

func TestNewAndRemovedAppsArePromoted(t *testing.T) {
	p := newPipeline(t)
	p.commit(folders("old", "stays"))
	p.prodFollowsStaging("")
	p.prod.awaitValue("old", "1")
	p.prod.awaitValue("stays", "1")
	p.prodFollowsStaging("promotion: {manual: true}")
	p.plane.awaitField("applications/old-prod", `.metadata.annotations.flotilla\.dev/promotion-manual`, "true")

	p.push(files{"apps/old": removed, "apps/new/config.yaml": configMap("new", "bad")})
	p.staging.awaitGone("configmaps/old")
	p.app("old-prod", synced, awaitsPromotion("its removal is ready"))
	p.app("new-prod", awaitsPromotion("new-staging"))
	p.restart()
	p.settle("old-prod", "new-prod")
	assert.Equal(t, []string{"1", absent}, []string{p.prod.value("old"), p.prod.value("new")})

	p.flotilla(0, "promote", "old", "--to", "prod")
	p.prod.awaitGone("configmaps/old")
	p.plane.awaitGone("applications/old-prod")
}

func TestObjectThatMovesBetweenFollowersWaitsForItsNewApp(t *testing.T) {
	p := newPipeline(t)
	p.commit(folders("a", "b"))
	p.commit(files{"apps/a/moves.yaml": configMap("moves", "1")})
	p.prodFollowsStaging("promotion: {manual: true}")
	p.app("a-prod", awaitsPromotion("is ready"))
	p.app("b-prod", awaitsPromotion("is ready"))
	p.flotilla(0, "promote", "a", "b", "--to", "prod")
	p.prod.awaitValue("moves", "1")
	uid := p.prod.uid("configmaps/moves")

	p.push(files{"apps/a/moves.yaml": removed, "apps/b/moves.yaml": configMap("moves", "2")})
	p.app("a-prod", awaitsPromotion("is ready"))
	p.app("b-prod", awaitsPromotion("is ready"))
	p.flotilla(0, "promote", "a", "--to", "prod")
	p.app("a-prod", condition(v1alpha1.ConditionDeletionHeld, "b-prod"))
	p.flotilla(0, "promote", "b", "--to", "prod")
	p.prod.awaitValue("moves", "2")
	assert.Equal(t, uid, p.prod.uid("configmaps/moves"))
}

func TestEnvironmentThatBeginsToFollowKeepsWhatItRuns(t *testing.T) {
	p := newPipeline(t)
	first := p.commit(folders("a"))
	p.setEnvironments(environment("staging", ""), environment("prod", "revision: "+first))
	p.app("a-prod", synced)
	second := p.push(files{"apps/a/config.yaml": configMap("a", "2")})
	p.app("a-staging", synced, at(second))

	p.prodFollowsStaging("promotion: {soak: 1h}")
	p.app("a-prod", synced, at(first), awaitsPromotion("soaks in a-staging"))
	soaking := promotion.Read(p.app("a-prod")).Promotable().SoakingSince
	p.restart()
	assert.Equal(t, soaking, promotion.Read(p.settle("a-prod")).Promotable().SoakingSince, "a restart does not begin the soak again")

	assert.Contains(t, p.flotilla(1, "promote", "a", "--to", "prod"), "--yes")
	p.flotilla(0, "promote", "a", "--to", "prod", "--yes")
	p.prod.awaitValue("a", "2")

	p.flotilla(0, "app", "rollback", "a-prod")
	assert.Equal(t, "1", p.prod.value("a"))
	p.push(files{"apps/a/config.yaml": configMap("a", "3")})
	p.flotilla(0, "app", "unpin", "a-prod")
	p.prod.awaitValue("a", "2")

	p.setEnvironments(environment("staging", ""), environment("prod", ""))
	p.prod.awaitValue("a", "3")
	assert.NotContains(t, p.app("a-prod", synced, noConditions).Annotations, flotilla.AnnotationPromotion)
}

func TestMistakesInFollowsChangeNothing(t *testing.T) {
	p := newPipeline(t)
	p.commit(folders("a"))
	p.prodFollowsStaging("")
	before := p.app("a-prod", synced, noConditions).ResourceVersion

	mistakes := map[string][]string{
		"staging → prod → staging":  {environment("staging", "follows: prod"), environment("prod", "follows: staging")},
		"not in spec.environments":  {environment("staging", ""), environment("prod", "follows: stage")},
		"both follows and revision": {environment("staging", ""), environment("prod", "follows: staging, revision: main")},
		"follows no other":          {environment("staging", ""), environment("prod", "promotion: {manual: true}")},
	}
	for words, environments := range mistakes {
		p.setEnvironments(environments...)
		p.await(func() error { return says(p.plane.field("appssources/shop", ".status.failures"), []string{words}) })
		require.Equal(t, before, p.app("a-prod").ResourceVersion)
	}
}

func TestFollowersAtManyCommitsShareTheirFetchesAfterARestart(t *testing.T) {
	p := newPipeline(t)
	names := []string{"a", "b", "c", "d", "e", "f"}
	p.commit(folders(names...))
	p.prodFollowsStaging("")
	for _, name := range names {
		p.push(files{"apps/" + name + "/config.yaml": configMap(name, "2")})
		p.prod.awaitValue(name, "2")
		p.app(name+"-prod", synced, noConditions)
	}

	p.restart()
	for _, name := range names {
		p.settle(name + "-prod")
	}
	assert.InDelta(t, 1, p.metric(`flotilla_git_fetches_total{result="success"}`), 0, "what is up to date is read from the newest commit")
}

func TestLeaderThatIsSkippedProvesNothing(t *testing.T) {
	p := newPipeline(t)
	p.commit(folders("a"))
	p.prodFollowsStaging("")
	p.app("a-prod", synced, noConditions)

	skipped := "{name: staging, defaults: {destination: {namespace: $NS-staging}, annotations: {argocd.argoproj.io/skip-reconcile: 'true'}}}"
	p.setEnvironments(skipped, environment("prod", "follows: staging"))
	p.plane.awaitField("applications/a-staging", `.metadata.annotations.argocd\.argoproj\.io/skip-reconcile`, "true")
	p.push(files{"apps/a/config.yaml": configMap("a", "bad")})
	p.app("a-prod", awaitsPromotion("a-staging"))
	assert.Equal(t, "1", p.prod.value("a"))
}

func TestPausedFollowerIsNotPromotedWithoutTheCommitsSettings(t *testing.T) {
	p := newPipeline(t)
	release := func(template, value string) files {
		return files{
			"charts/web/Chart.yaml":       chartYAML,
			"charts/web/templates/c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {value: " + template + "-{{ .Values.value }} }",
			"charts/web/.argocd-app":      "helm: {parameters: [{name: value, value: " + value + "}]}",
		}
	}
	first := p.commit(release("old", "one"))
	p.prodFollowsStaging("")
	p.app("web-prod", synced, noConditions)

	p.flotilla(0, "app", "pause", "web-prod")
	second := p.push(release("new", "two"))
	p.flotilla(0, "app", "wait", "web-staging", "--revision", second)
	require.Equal(t, first, promotion.Read(p.settle("web-prod")).Current.Revision)

	p.flotilla(0, "app", "resume", "web-prod")
	p.prod.awaitValue("web", "new-two")
	assert.Len(t, p.app("web-prod", synced, at(second)).Status.History, 2)
}

func TestRemovalWaitsForAFollowerThatWasOnlyHandedItsObjects(t *testing.T) {
	p := newPipeline(t)
	p.commit(folders("a", "stays"))
	p.prodFollowsStaging("promotion: {manual: true}")
	p.app("a-prod", awaitsPromotion("is ready"))
	p.flotilla(0, "promote", "a", "--to", "prod")
	p.prod.awaitValue("a", "1")

	p.push(files{"apps/a": removed, "apps/b/config.yaml": configMap("a", "2")})
	p.app("a-prod", awaitsPromotion("its removal is ready"))
	p.flotilla(0, "promote", "a", "--to", "prod")
	p.plane.awaitGone("applications/a-prod")

	p.push(files{"apps/b": removed})
	p.app("b-prod", awaitsPromotion("its removal is ready"))
	assert.Equal(t, "1", p.prod.value("a"))
}

func TestWaitForAFollower(t *testing.T) {
	p := newPipeline(t)
	p.commit(overlays("web", "1", "1"))
	p.commit(overlays("old", "1", "1"))
	p.plane.apply(project("live", `spec: {destinations: [{server: "*", namespace: "*"}], clusterResourceWhitelist: [{group: "*", kind: "*"}]}`))
	p.setEnvironments(environment("staging", ""), environment("prod", "follows: staging, project: live"))
	p.app("web-prod", synced, noConditions)
	p.app("old-prod", synced, noConditions)

	p.flotilla(0, "freeze", "live", "--reason", "sale")
	p.push(files{"apps/old": removed})
	p.plane.awaitEvent("old-prod", "Its removal is promoted")
	leaving := p.runAs(p.cluster.Kubeconfig, "app", "wait", "shop", "--timeout", "5s")
	assert.Contains(t, leaving.Stderr, "yet to be deleted")

	broken := p.push(overlays("web", "bad", ""))
	assert.Contains(t, p.flotilla(1, "app", "wait", "web-prod", "--revision", broken, "--timeout", "15s"), "web-staging, which fails")
}

func TestCommandsReadAFollowerWhereItRuns(t *testing.T) {
	p := newPipeline(t)
	first := p.commit(folders("a"))
	p.prodFollowsStaging("")
	p.app("a-prod", synced, noConditions)
	there, token := p.remote("ClusterRoleBinding")
	p.register(clusterConfig{"bearerToken": token}, "")

	moved := "{name: prod, follows: staging, promotion: {manual: true}, defaults: {destination: {name: remote, namespace: " + there.namespace + "}}}"
	p.setEnvironments(environment("staging", ""), moved)
	p.app("a-prod", synced, awaitsPromotion("is ready"))
	for _, flags := range [][]string{{"--source", "live"}, {"--revision", first}} {
		assert.Contains(t, p.flotilla(0, append([]string{"app", "manifests", "a-prod"}, flags...)...), "namespace: "+p.prod.namespace)
	}
}

func TestCommitThatIsRolledBackInTheLeaderIsNoLongerReady(t *testing.T) {
	p := newPipeline(t)
	p.commit(folders("a"))
	p.prodFollowsStaging("promotion: {manual: true}")
	p.app("a-prod", awaitsPromotion("is ready"))
	p.flotilla(0, "promote", "a", "--to", "prod")
	release := p.push(files{"apps/a/config.yaml": configMap("a", "2")})
	p.app("a-prod", synced, awaitsPromotion(release[:7]+" is ready"))

	p.flotilla(0, "app", "rollback", "a-staging")
	p.app("a-prod", awaitsPromotion("waits until it is Synced and Healthy in a-staging"))
	assert.Contains(t, p.flotilla(1, "promote", "a", "--to", "prod"), "nothing that is ready")
	p.flotilla(0, "app", "unpin", "a-staging")
	p.app("a-prod", awaitsPromotion(release[:7]+" is ready"))

	// The same version turns Degraded.
	p.configure(map[string]string{"resource.customizations.health.ConfigMap": `return {status = "Degraded"}`})
	p.app("a-prod", awaitsPromotion("waits until it is Synced and Healthy in a-staging"))
	assert.Equal(t, "1", p.prod.value("a"))
}
