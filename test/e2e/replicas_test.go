package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// byPrefix is a patch of folderSet, which deploys the app east-web to the cluster east.
const byPrefix = `spec: {template: {spec: {destination: {server: null,
  name: '{{ .path.basename | splitList "-" | first }}', namespace: '$NS-{{ .path.basename | splitList "-" | first }}'}}}}`

// newEastAndWest has two replicas, of which each serves one cluster, with one app of the set fleet.
func newEastAndWest(t *testing.T) *crew {
	c := newCrew(t)
	c.addClusters("east", "west")
	c.join(2)
	c.launch([]string{"east-a", "west-a"}, byPrefix)
	c.awaitApart("east", "west")
	return c
}

func TestReplicasShareTheClustersAndTakeOverWithNoWrite(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east", "west", "north")
	c.join(1)
	apps := []string{"east-a", "north-a", "west-a"}
	c.launch(apps, byPrefix)
	audit := c.audit()
	first := c.controller

	c.join(2)
	servers := c.awaitApart("east", "north", "west")
	assert.Regexp(t, `No longer serving a cluster.* cause="it goes to the replica `, first.Log())
	for i, server := range servers {
		c.controller = server
		c.awaitSamples(`flotilla_applications{health="Healthy",sync="Synced"} 1`)
		c.await(func() error { return expect(strings.Count(c.scrape(), "argocd_cluster_info{"), 1) })
		assert.Regexp(t, `argocd_app_info\{.*name="`+apps[i]+`"`, c.scrape())
	}
	require.NoError(t, c.stop(servers[0], syscall.SIGTERM), "a clean exit")
	_ = c.stop(servers[1], syscall.SIGKILL)
	c.awaitSamples(`flotilla_applications{health="Healthy",sync="Synced"} 3`, "flotilla_leader 1")
	c.await(func() error { return expect(c.metric("flotilla_found_at_rest_total") >= 2, true) })
	assert.Empty(t, slices.DeleteFunc(audit.Requests(), func(r localcluster.Request) bool {
		return !r.IsWrite() || r.ObjectRef.Resource == "applicationsets" || r.ObjectRef.Resource == "events"
	}))

	c.push(files{"apps/east-a/config.yaml": configMap("new", "1"), "apps/north-a": removed})
	c.at("east").awaitGone("configmaps/east-a")
	c.at("north").awaitGone("configmaps/north-a")
}

func TestReplicaThatIsStoppedDuringAFetchReportsNoFailure(t *testing.T) {
	c := newCrew(t)
	c.join(1)
	c.commit(folders("a"))
	c.git.Hang()
	before := c.git.Requests()
	c.plane.apply(folderSet())
	c.await(func() error { return expect(c.git.Requests() > before, true) })
	replica := c.leader()

	require.NoError(t, c.stop(replica, syscall.SIGTERM))

	assert.NotContains(t, replica.Log(), "level=ERROR")
	assert.NotContains(t, replica.Log(), "Condition set")
}

func TestWebhookReachesEveryReplica(t *testing.T) {
	c := newEastAndWest(t)
	for i, replica := range c.running() {
		c.controller = replica
		value := fmt.Sprint("through-", i)
		c.push(files{"apps/east-a/config.yaml": configMap("east-a", value), "apps/west-a/config.yaml": configMap("west-a", value)})
		c.at("east").awaitValue("east-a", value)
		c.at("west").awaitValue("west-a", value)
	}
}

func TestFrozenReplicaWritesNothingWhenItWakes(t *testing.T) {
	c := newEastAndWest(t)
	frozen := c.serversOf("east")[0]
	thaw := c.freeze(frozen)
	c.push(files{"apps/east-a/config.yaml": join(configMap("east-a", "2"), configMap("new", "1"))})
	c.at("east").awaitValue("new", "1")
	c.app("east-a", synced)
	assert.Contains(t, c.controller.Log(), `msg="Took a replica's Lease away" replica=`+identityOf(frozen))
	audit := c.audit()

	thaw()

	c.await(func() error { return expect(frozen.Ended(), true) })
	assert.Empty(t, writes(audit))
	assert.Equal(t, "2", c.at("east").value("east-a"))
}

func TestSuccessorReadsAppsInAdvanceAndAgainIfTheyChange(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east", "west")
	c.join(2)
	c.commit(files{"kept/all.yaml": configMap("kept", "1"), "old/all.yaml": configMap("edited", "1"), "new/all.yaml": configMap("edited", "2")})
	c.deploy("busy", files{"busy/all.yaml": configMap("busy", "1")}, toCluster("west"))
	c.plane.apply(application("kept", toCluster("east")), application("edited", toCluster("east"), "spec: {source: {path: old}}"))
	dead := c.awaitApart("east", "west")[0]
	// The successor has only summaries once it has seen the other renew its Lease, and both apps have been written since.
	for _, lease := range []string{"leases/flotilla-replica-0", "leases/flotilla-replica-1"} {
		renewedAt := c.plane.field(lease, ".spec.renewTime")
		c.await(func() error { return expect(c.plane.field(lease, ".spec.renewTime") != renewedAt, true) })
	}
	for _, name := range []string{"kept", "edited"} {
		c.app(name, synced)
		c.plane.refresh(name)
	}
	audit := c.audit()
	readsOf := func(name string) int {
		return len(slices.DeleteFunc(slices.Clone(audit.Requests()), func(r localcluster.Request) bool {
			return r.Verb != "get" || r.ObjectRef.Resource != "applications" || r.ObjectRef.Name != name
		}))
	}

	_ = c.stop(dead, syscall.SIGKILL)
	// The Lease must not run out before the reads, however slow the machine is.
	deadLease := fmt.Sprint("leases/flotilla-replica-", slices.Index(c.replicas, dead))
	c.plane.edit(deadLease, "spec: {leaseDurationSeconds: 3600}")
	c.await(func() error {
		return expect(strings.Contains(c.controller.Log(), `msg="Read Applications in advance" apps=2`), true)
	})
	c.await(func() error { return expect(readsOf("kept"), 1) })
	c.plane.edit("applications/edited", "spec: {source: {path: new}}")
	c.plane.edit(deadLease, "spec: {leaseDurationSeconds: 1}")

	c.at("east").awaitValue("edited", "2")
	c.push(files{"kept/all.yaml": configMap("kept", "2")})
	c.at("east").awaitValue("kept", "2")
	assert.Contains(t, c.controller.Log(), `msg="Preparing to take clusters over" clusters=1 cause="no renewal of the Lease of `+identityOf(dead))
	assert.Equal(t, 1, readsOf("kept"))
}

func TestReplicaFinishesTheSyncOfAnother(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"that was stopped": syscall.SIGTERM, "that was killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			c := newEastAndWest(t)
			audit := c.audit()
			c.push(files{"apps/east-a/config.yaml": join(job("migrate", argo("hook", "PreSync")), configMap("east-a", "2"))})
			c.app("east-a", waiting("migrate"))

			_ = c.stop(c.serversOf("east")[0], signal)
			c.at("east").finishJob("migrate", true)
			c.app("east-a", synced, operation(v1alpha1.OperationSucceeded))

			applies := slices.DeleteFunc(writes(audit), func(r localcluster.Request) bool { return !strings.Contains(r.RequestURI, "argocd-controller") })
			assert.Len(t, applies, 2)
		})
	}
}

// Only the replica of the app hears of the commit, and the leader is frozen before it can make the new app.
func TestObjectWaitsForAnAppThatTheLeaderHasYetToMake(t *testing.T) {
	c := newEastAndWest(t)
	cluster := c.awayFromLeader("east", "west")
	old := cluster + "-a"
	c.push(files{"apps/" + old + "/moving.yaml": configMap("moving", "1")})
	c.at(cluster).awaitValue("moving", "1")
	uid := c.at(cluster).uid("configmaps/moving")

	thaw := c.freeze(c.leader())
	revision := c.push(files{"apps/" + old + "/moving.yaml": removed, "apps/" + cluster + "-b/moving.yaml": configMap("moving", "1")})
	c.app(old, outOfSync, at(revision))
	thaw()

	c.app(cluster+"-b", synced)
	c.app(old, synced)
	assert.Equal(t, uid, c.at(cluster).uid("configmaps/moving"))
}

func TestObjectWaitsForAnAppOfAppsInAnotherReplica(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east")
	c.addresses["in-cluster"] = v1alpha1.InClusterServer
	c.join(2)
	c.commit(files{"a/all.yaml": join(configMap("a", "1"), configMap("moving", "1"))})
	c.deploy("root", files{"root/a.yaml": application("a", toCluster("east"))}, inPlane)
	c.app("a", synced)
	c.awaitApart("east", "in-cluster")
	uid := c.at("east").uid("configmaps/moving")

	c.push(files{
		"a/all.yaml":     configMap("a", "2"),
		"b/all.yaml":     configMap("moving", "1"),
		"root/b.yaml":    application("b", toCluster("east")),
		"root/gate.yaml": job("gate", argo("hook", "PreSync")),
	})
	c.app("a", condition(v1alpha1.ConditionDeletionHeld, "root has yet to write"))
	c.plane.finishJob("gate", true)

	c.app("b", synced)
	c.app("a", synced, noConditions)
	assert.Equal(t, uid, c.at("east").uid("configmaps/moving"))
}

func TestRenameAndBrakeHoldAcrossReplicas(t *testing.T) {
	c := newEastAndWest(t)
	cluster := c.awayFromLeader("east", "west")
	old, renamed := cluster+"-a", cluster+"-b"
	uid := c.at(cluster).uid("configmaps/" + old)

	c.push(files{"apps/" + old: removed, "apps/" + renamed + "/config.yaml": configMap(old, "1"), "apps/" + renamed + "/broken.json": "{"})
	c.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, renamed)
	c.push(files{"apps/" + renamed + "/broken.json": removed})
	c.plane.awaitGone("applications/" + old)
	c.app(renamed, synced)
	assert.Equal(t, uid, c.at(cluster).uid("configmaps/"+old))

	c.push(files{"apps": removed, "README.md": "Nothing is left"})
	hold := c.awaitHold("applicationsets/fleet", 2)
	c.plane.edit("applicationsets/fleet", approve(hold))
	c.at(cluster).awaitGone("configmaps/" + old)
}

func TestDependsOnHoldsAcrossReplicas(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east", "west")
	c.join(2)
	c.commit(files{"db/all.yaml": deployment("db"), "web/all.yaml": configMap("web", "1")})
	c.plane.apply(application("db", toCluster("east")), application("web", toCluster("west"), "metadata: {annotations: {flotilla.dev/depends-on: db}}"))
	c.app("web", condition(v1alpha1.ConditionSyncBlocked, "db, which is not yet"))
	servers := c.awaitApart("east", "west")
	c.app("db", synced)
	c.at("east").makeReady("db")
	c.at("west").awaitValue("web", "1")

	// The stored status of db says Synced and Healthy, and its replica hears nothing of the commit.
	thaw := c.freeze(servers[0])
	c.push(files{"db/all.yaml": deployment("db", "spec: {minReadySeconds: 2}"), "web/all.yaml": configMap("web", "2")})
	c.app("web", condition(v1alpha1.ConditionSyncBlocked, "db"))
	thaw()
	c.app("db", synced, health(v1alpha1.HealthProgressing))
	c.settle("web")
	assert.Equal(t, "1", c.at("west").value("web"))

	c.at("east").makeReady("db")
	c.at("west").awaitValue("web", "2")
}

func TestRolloutHoldsAcrossReplicas(t *testing.T) {
	c := newCrew(t)
	for _, name := range []string{"dev", "prod"} {
		c.addCluster(name, localcluster.Proxy(t, c.installation.User.Config))
	}
	c.join(3)
	c.commit(release(1))
	c.plane.apply(folderSet(rolling, `spec: {template: {spec: {destination: {server: null, name: '{{ .path.basename | splitList "-" | first }}'}}}}`))
	c.awaitRollout("1 0 0", "Progressing Waiting Waiting")
	servers := c.awaitApart("dev", "prod")
	for i, versions := range []string{"1 1 0", "1 1 1", "1 1 1"} {
		c.makeReady(stages[i])
		c.awaitRollout(versions, []string{"Healthy Progressing Waiting", "Healthy Healthy Progressing", "Healthy Healthy Healthy"}[i])
	}

	// The later step sees the commit while the earlier one still looks finished.
	thaw := c.freeze(servers[0])
	c.controller = servers[1]
	c.push(release(2))
	c.app("prod-1", outOfSync)
	thaw()
	c.awaitRollout("2 1 1", "Progressing Waiting Waiting")

	require.NoError(t, c.stop(c.leader(), syscall.SIGTERM))
	c.makeReady("dev-1")
	c.awaitRollout("2 2 1", "Healthy Progressing Waiting")
}

func TestPromotionAndCommitStatusHoldAcrossReplicas(t *testing.T) {
	c := newCrew(t)
	c.configure(badIsDegraded)
	c.addClusters("staging", "prod")
	repoURL, statuses := c.asGitHub()
	c.secret("repo", "repository", map[string]string{"url": repoURL, "password": "hidden-token"})
	c.join(2)
	push := func(changes files) string {
		commit := c.commit(changes)
		c.controller.Pushed(repoURL)
		return commit
	}
	first := c.commit(folders("a", "b"))
	c.plane.apply(with(`{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: shop, annotations: {flotilla.dev/max-deletions: 100%}},
  spec: {repoURL: "`+repoURL+`", environments: [
    {name: staging, defaults: {destination: {name: staging, namespace: $NS-staging}}},
    {name: prod, follows: staging, promotion: {soak: 1s}, defaults: {destination: {name: prod, namespace: $NS-prod}}}]}}`, reportsCommits))
	statuses.await(first + " flotilla/shop/prod success: Live: 2 apps changed")
	c.awaitApart("staging", "prod")

	mixed := push(files{"apps/a/config.yaml": configMap("a", "2"), "apps/b/config.yaml": configMap("b", "bad")})
	c.at("prod").awaitValue("a", "2")
	c.app("b-prod", awaitsPromotion(mixed[:7], "b-staging"))
	statuses.await(mixed+" flotilla/shop/staging failure: b-staging", "it is bad")
	assert.Equal(t, "1", c.at("prod").value("b"))

	fix := push(files{"apps/b/config.yaml": configMap("b", "mended")})
	statuses.await(fix + " flotilla/shop/staging success: Live: 1 app changed")
	statuses.await(fix + " flotilla/shop/prod success: Live: 1 app changed")
	assert.Equal(t, "mended", c.at("prod").value("b"))
	assert.Empty(t, statuses.matching(mixed+" flotilla/shop/staging success"))

	push(files{"apps/a": removed})
	c.at("prod").awaitGone("configmaps/a")
}

func TestAppMovesBetweenReplicasAndLosesNothing(t *testing.T) {
	c := newCrew(t)
	hook := c.webInbox()
	c.plane.configureNotifications(map[string]string{"service.webhook.hook": "url: " + hook.address}, nil)
	c.addClusters("east", "west")
	c.join(2)
	c.launch([]string{"east-a", "east-b", "west-a", "west-b"}, byPrefix)
	c.awaitApart("east", "west")

	hook.status.Store(http.StatusServiceUnavailable)
	first := c.deploy("web", files{"web/c.yaml": configMap("web", "1")}, toCluster("east"), subscribe("on-deployed.hook", "")).Status.Sync.Revision
	c.app("web", condition(v1alpha1.ConditionNotificationWarning, "503"))
	second := c.push(files{"web/c.yaml": join(job("migrate", argo("hook", "PreSync")), configMap("web", "2"))})
	c.app("web", waiting("migrate"))

	c.plane.edit("applications/web", toCluster("west"))
	c.at("west").finishJob("migrate", true)
	c.at("west").awaitValue("web", "2")
	hook.status.Store(0)
	hook.await(second)
	moved := c.app("web", synced, hasEmptyOutbox, noConditions)

	assert.Len(t, moved.Status.History, 2)
	assert.Len(t, hook.matching(first), 1)
	assert.Len(t, hook.matching(second), 1)
	assert.Equal(t, "1", c.at("east").value("web"), "what it has left behind stays")
	c.at("east").awaitField("jobs/migrate", ".metadata.finalizers", "")
}

func TestReplicasServeATeamsNamespace(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east", "west")
	c.join(2, "--application-namespaces="+c.namespace+"-team")
	team := c.in("$NS-team").create()
	c.plane.apply(project("team", "spec: {sourceNamespaces: [$NS-team], destinations: [{server: '*', namespace: '*'}]}"))
	c.commit(files{"east/c.yaml": configMap("old", "1"), "west/c.yaml": configMap("old", "1")})
	for _, name := range []string{"east", "west"} {
		team.apply(application(name, toCluster(name), "spec: {project: team}"))
		team.awaitApp(name, synced)
	}
	c.awaitApart("east", "west")

	c.push(files{"east/c.yaml": configMap("new", "1"), "west/c.yaml": configMap("new", "1")})
	c.at("east").awaitGone("configmaps/old")
	c.at("west").awaitGone("configmaps/old")
}

// During an upgrade the leader may be of a release that serves every cluster.
func TestReplicaServesNothingBesideALeaderThatDoesNotShare(t *testing.T) {
	c := newCrew(t)
	c.plane.apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: flotilla},
  spec: {holderIdentity: flotilla-5d9c7_0b5e, leaseDurationSeconds: 5}}`)
	c.commit(files{"a/c.yaml": configMap("a", "1")})
	c.plane.apply(application("a"))
	c.join(1)

	c.awaitValue("a", "1")

	before, _, _ := strings.Cut(c.controller.Log(), "Serving a cluster")
	assert.Contains(t, before, "acquired lease")
}

func TestObjectWaitsForAFollowerThatIsYetToMoveIntoItsCluster(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east", "west")
	c.join(2)
	source := func(prodCluster string) string {
		return `{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: shop}, spec: {repoURL: $REPO, include: [apps/*], environments: [
  {name: staging, defaults: {destination: {name: east, namespace: $NS-east}}},
  {name: prod, follows: staging, promotion: {manual: true}, defaults: {destination: {name: ` + prodCluster + `, namespace: $NS-` + prodCluster + `}}}]}}`
	}
	c.commit(overlays("web", "1", ""))
	c.commit(files{"apps/web/overlays/prod/config.yaml": configMap("web-prod", "1")})
	c.plane.apply(source("east"))
	c.app("web-prod", awaitsPromotion("flotilla promote"))
	c.flotilla(0, "promote", "web", "--to", "prod")
	c.app("web-prod", synced)
	c.deploy("old", files{"old/all.yaml": join(configMap("stays", "1"), configMap("moving", "1"), configMap("dropped", "1"))}, toCluster("west"))
	c.awaitApart("east", "west")
	uid := c.at("west").uid("configmaps/moving")

	c.plane.apply(source("west"))
	c.app("web-prod", awaitsPromotion("flotilla promote"))
	c.push(files{"old/all.yaml": configMap("stays", "1"), "apps/web/overlays/prod/moving.yaml": configMap("moving", "2")})
	c.at("west").awaitGone("configmaps/dropped")
	c.app("old", condition(v1alpha1.ConditionDeletionHeld, "moving", "web-prod"))

	c.flotilla(0, "promote", "web", "--to", "prod")
	c.at("west").awaitValue("moving", "2")
	c.app("old", synced, noConditions)
	assert.Equal(t, uid, c.at("west").uid("configmaps/moving"))
}

func TestProcessThatDoesNotShareRefusesToStartBesideAReplica(t *testing.T) {
	c := newCrew(t)
	c.join(1)

	output := harness.Run(t, binary, t.TempDir(), "controller", "--kubeconfig", c.installation.User.Kubeconfig, "--namespace", c.plane.namespace,
		"--health-probe-bind-address=0", "--metrics-bind-address=0", "--webhook-bind-address=0")

	assert.Equal(t, 1, output.ExitCode)
	assert.Contains(t, output.Stderr, identityOf(c.controller)+" serves namespace")
}
