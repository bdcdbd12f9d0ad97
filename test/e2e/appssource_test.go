package e2e_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// appsSource is named shop, and deploys to the test's namespace.
func appsSource(patches ...string) string {
	return with(`{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: shop},
  spec: {repoURL: $REPO, defaults: {destination: {namespace: $NS}}}}`, patches...)
}

func (p place) awaitSource(kind string, words ...string) (message string) {
	p.w.Helper()
	p.w.await(func() error {
		condition := ".status.conditions[?(@.type=='" + kind + "')]"
		message = p.field("appssources/shop", condition+".message")
		return errors.Join(expect(p.field("appssources/shop", condition+".status"), "True"), says(message, words))
	})
	return message
}

func TestSourceFollowsItsRepository(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"apps/plain/c.yaml":                         configMap("plain", "1"),
		"charts/db/Chart.yaml":                      chartYAML,
		"charts/db/templates/c.yaml":                configMap("db", "1"),
		"apps/web/base/kustomization.yaml":          "resources: [c.yaml]",
		"apps/web/base/c.yaml":                      configMap("web", "1"),
		"apps/web/overlays/prod/kustomization.yaml": "resources: [../../base]",
	})
	w.plane.apply(appsSource("spec: {namePrefix: $NS-, defaults: null}"))
	w.plane.awaitField("appssources/shop", ".status['resourcesCount','synced','healthy']", "3 3 3")
	assert.Equal(t, w.expand("$NS-db $NS-plain $NS-web-prod"), w.plane.field("appssources/shop", ".status.apps[*].name"))
	assert.Regexp(t, `shop +True +Healthy +3 +3 +3 +0`, w.cluster.Kubectl(t, "", "get", "appssources", "-n", w.plane.namespace))

	generations := w.metric("flotilla_generations_total")
	w.push(files{
		"apps/plain/c.yaml":                         configMap("plain", "2"),
		"apps/web/overlays/prod/kustomization.yaml": "resources: [../../base]\nlabels: [{pairs: {tier: front}}]",
	})
	w.in("$NS-plain").awaitValue("plain", "2")
	w.in("$NS-web-prod").awaitField("configmaps/web", ".metadata.labels.tier", "front")
	w.push(files{"apps/plain": removed})
	w.in("$NS-plain").awaitGone("configmaps/plain")
	assert.Equal(t, generations+1, w.metric("flotilla_generations_total"), "only the removal changed a shape")

	w.push(files{"charts/db/.argocd-app": "lables: {}", "apps/web": removed, "apps/new/c.yaml": configMap("new", "1")})
	w.plane.awaitSource(v1alpha1.ConditionErrorOccurred, "charts/db/.argocd-app: line 1")
	w.plane.awaitEvent("shop", "lables")
	w.in("$NS-new").awaitValue("new", "1")
	w.plane.uid("applications/$NS-db")
	w.plane.uid("applications/$NS-web-prod")

	w.plane.delete("appssources/shop")
	w.in("$NS-db").awaitGone("configmaps/db")
}

func TestEnvironmentsHaveTheirOwnRevisionsAndClusters(t *testing.T) {
	w := newWorld(t)
	there, token := w.remote("ClusterRoleBinding")
	w.register(clusterConfig{"bearerToken": token}, "")
	w.commit(files{
		"db/Chart.yaml":       chartYAML,
		"db/values.yaml":      "size: small",
		"db/values-prod.yaml": "size: large",
		"db/templates/c.yaml": configMap("db", "{{.Values.size}}"),
	})
	w.repo.Git("branch", "stable")
	w.commit(folders("next"))
	w.plane.apply(appsSource("spec: {environments: [{name: staging}, {name: prod, revision: stable, defaults: {destination: {name: remote}}}]}"))
	w.awaitValue("db", "small")
	there.awaitValue("db", "large")
	w.plane.awaitField("appssources/shop", ".status.apps[*].name", "db-prod db-staging next-staging")

	w.repo.Git("branch", "--force", "stable")
	w.controller.Pushed(w.repo.URL)
	there.awaitValue("next", "1")
}

func TestApplicationFileOnTheDefaultBranch(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"a/argoapp.yaml": application("given", "spec: {source: {path: b, targetRevision: main}}"),
		"b/c.yaml":       configMap("b", "1"),
	})
	w.plane.apply(appsSource())
	w.app("given", synced)
	assert.Nil(t, w.plane.get("applications/b"))
}

func TestDoubtfulGuessesAreNotSynced(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"one/c.yaml":    configMap("contested", "one"),
		"two/c.yaml":    configMap("contested", "two"),
		"same/c.yaml":   configMap("agreed", "1"),
		"alike/c.yaml":  configMap("agreed", "1"),
		"root/app.yaml": application("child", manual, "metadata: {namespace: $PLANE}"),
	})
	w.plane.apply(appsSource())
	w.app("one", condition(v1alpha1.ConditionSyncBlocked, "(two)", "contested"))
	w.app("two", condition(v1alpha1.ConditionSyncBlocked, "(one)", "exclude"))
	w.app("root", condition(v1alpha1.ConditionSyncBlocked, "app-of-apps", ".argocd-app"))
	w.awaitValue("agreed", "1")
	assert.Equal(t, absent, w.value("contested"))
	assert.Nil(t, w.plane.get("applications/child"))

	w.push(files{"two": removed, "root/.argocd-app": "name: root"})
	w.awaitValue("contested", "one")
	w.plane.awaitPresent("applications/child")

	w.push(files{
		"three/c.yaml": join(configMap("contested", "three"), configMap("own", "1")),
		"one/c.yaml":   configMap("contested", "changed"),
	})
	w.awaitValue("contested", "changed")
	w.app("three", condition(v1alpha1.ConditionSyncBlocked))
}

func TestCostlyDeletionsAreAlwaysHeld(t *testing.T) {
	w := newWorld(t)
	content := folders("a", "data", "lapsing")
	content["apps/data/claim.yaml"] = with(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	w.commit(content)

	w.plane.apply(appsSource())
	w.plane.awaitField("appssources/shop", ".status.synced", "3")

	for words, change := range map[string]files{
		"PersistentVolumeClaim disk":  without("data"),
		"stopped looking like an app": {"apps/lapsing/config.yaml": removed, "apps/lapsing/config.yaml.bak": "x"},
	} {
		w.push(change)
		message := w.plane.awaitSource(v1alpha1.ConditionDeletionHeld, words)
		hold := w.awaitHold("appssources/shop", 1)
		assert.Contains(t, message, "approve-deletion="+hold.Digest)

		w.plane.edit("appssources/shop", approve(hold))
		w.plane.awaitField("appssources/shop", ".status.conditions[?(@.type=='DeletionHeld')].status", "")
	}
	w.awaitGone("configmaps/data", "configmaps/lapsing")
}

func TestOrderWaitsForHealth(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"infra/db/db.yaml": deployment("db"),
		"apps/web/c.yaml":  configMap("web", "1"),
		"last/c.yaml":      configMap("last", "1"),
		"last/.argocd-app": "dependsOn: [web]",
	})
	w.plane.apply(appsSource("spec: {order: [infra, apps]}"))
	w.app("web", condition(v1alpha1.ConditionSyncBlocked, "/infra-db"))
	w.app("last", condition(v1alpha1.ConditionSyncBlocked, "/web"))
	assert.Equal(t, absent, w.value("web"))

	w.makeReady("db")
	w.awaitValue("last", "1")

	revision := w.push(files{
		"infra/db/db.yaml": deployment("db", "spec: {minReadySeconds: 1}"),
		"apps/web/c.yaml":  configMap("web", "2"),
	})
	w.app("infra-db", at(revision), synced)
	w.app("web", condition(v1alpha1.ConditionSyncBlocked))
	w.plane.edit("applications/web", "operation: {sync: {}}")
	w.app("web", waiting("/infra-db"))
	assert.Equal(t, "1", w.value("web"))
	w.makeReady("db")
	w.awaitValue("web", "2")
}

func TestDependencyCycleIsReported(t *testing.T) {
	w := newWorld(t)
	after := func(name string) string { return "metadata: {annotations: {flotilla.dev/depends-on: '" + name + "'}}" }
	w.commit(files{"a/c.yaml": configMap("a", "1"), "b/c.yaml": configMap("b", "1"), "c/c.yaml": configMap("c", "1")})
	w.plane.apply(application("a", after("b")), application("b", after("$PLANE/c")))
	w.app("b", condition(v1alpha1.ConditionSyncBlocked, "/c", "does not exist"))

	w.plane.apply(application("c", after("a")))
	w.app("a", condition(v1alpha1.ConditionSyncBlocked, "a → b → c → a"))
	w.app("c", condition(v1alpha1.ConditionSyncBlocked, "cycle"))

	w.plane.apply(application("c"))
	w.awaitValue("a", "1")
}

func TestTenantsSourcesPassTheSameGate(t *testing.T) {
	w, red := newTenantWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "1"), "b/c.yaml": configMap("b", "1"), "b/.argocd-app": "project: default"})
	red.apply(appsSource("spec: {project: red, allowedProjects: ['*']}"))
	red.awaitApp("a", synced)
	red.awaitSource(v1alpha1.ConditionErrorOccurred, `"default"`, "sourceNamespaces")

	red.apply(appsSource("spec: {project: red, repoURL: '" + w.git.URL + "/other.git'}"))
	red.awaitSource(v1alpha1.ConditionErrorOccurred, "other.git", "sourceRepos")

	w.plane.apply(project("team", confined, "spec: {destinations: [{server: '*', namespace: '*'}]}"))
	source := appsSource("spec: {project: team, allowedProjects: ['*'], include: [b]}")
	w.deploy("root", files{"root/source.yaml": source}, inTeam, inPlane)
	w.plane.awaitSource(v1alpha1.ConditionErrorOccurred, `"default" is not permitted beneath`)
	w.app("root", health(v1alpha1.HealthDegraded))
	assert.Equal(t, absent, w.value("b"))
}
