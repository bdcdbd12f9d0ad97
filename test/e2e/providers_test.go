package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/forge"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
)

func TestBitbucketAndAzureDevOpsWebhooks(t *testing.T) {
	w := newWorld(t)
	server := forge.Start(t, forge.Repository{Name: "web"})
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	const token = "tokenRef: {secretName: forge, key: token}"
	onServer := w.expand(`{"slug": "web", "project": {"key": "ORG"}, "links": {"clone": [{"href": "$REPO"}]}}`)
	onCloud := w.expand(`{"repository": {"full_name": "org/web", "links": {"html": {"href": "$REPO"}}}}`)
	onAzure := w.expand(`", "resource": {"repository": {"name": "web", "remoteUrl": "$REPO", "project": {"name": "My Project"}}}}`)

	type event struct{ kind, payload string }
	for i, c := range []struct {
		provider, header  string
		push, pullRequest event
	}{
		{
			"bitbucket: {owner: org, repo: web, api: '%s/2.0', bearerToken: {" + token + "}}", "X-Event-Key",
			event{"repo:push", onCloud}, event{"pullrequest:created", onCloud},
		},
		{
			"bitbucketServer: {project: org, repo: web, api: '%s', bearerToken: {" + token + "}}", "X-Event-Key",
			event{"repo:refs_changed", `{"repository": ` + onServer + `}`}, event{"pr:opened", `{"pullRequest": {"toRef": {"repository": ` + onServer + `}}}`},
		},
		{
			"azuredevops: {organization: org, project: My Project, repo: web, api: '%s', " + token + "}", "X-Vss-Activityid",
			event{"1", `{"eventType": "git.push` + onAzure}, event{"2", `{"eventType": "git.pullrequest.created` + onAzure},
		},
	} {
		name := fmt.Sprint("set-", i)
		w.commit(files{"a/c.yaml": configMap("a", name)})
		require.NoError(t, w.controller.Post(c.push.payload, c.header, c.push.kind))
		w.awaitValue("a", name)

		w.plane.apply(tokenSecret, serviceSet(name, "pullRequest: {"+fmt.Sprintf(c.provider, server.URL)+"}", name+"-{{.number}}"))
		w.plane.awaitSet(name, v1alpha1.ConditionResourcesUpToDate)
		server.With(func(s *forge.State) {
			s.Repositories[0].PullRequests = append(s.Repositories[0].PullRequests, forge.PullRequest{Number: i + 1, Branch: "next"})
		})
		require.NoError(t, w.controller.Post(c.pullRequest.payload, c.header, c.pullRequest.kind))
		w.plane.awaitPresent(fmt.Sprintf("applications/%s-%d", name, i+1))
	}
}

func TestClusterDecisionResource(t *testing.T) {
	w := newWorld(t, "--generate-only")
	w.secret("prod", "cluster", map[string]string{"name": "prod", "server": "https://127.0.0.1:1"})
	w.plane.apply(
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: placement}, data: {apiVersion: $NS.example.com/v1, kind: widgets, matchKey: cluster}}",
		serviceSet("fleet", "clusterDecisionResource: {configMapRef: placement, name: one, requeueAfterSeconds: 1}", "on-{{.name}}"),
	)
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "is not served")

	w.apply(widgetCRD)
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "none of the widgets")
	const one = "widgets.$NS.example.com/one"
	w.plane.apply(widget())
	w.plane.setStatus(one, "{clusters: [{cluster: prod}, {cluster: in-cluster}, {cluster: unknown}]}")
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "on-in-cluster on-prod")

	w.plane.setStatus(one, "{clusters: null, message: deciding}")
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "has no list status.clusters")
	w.plane.uid("applications/on-in-cluster")

	w.plane.setStatus(one, "{clusters: [{cluster: prod}]}")
	w.await(func() error { return expect(w.app("on-in-cluster").DeletionTimestamp != nil, true) })
	w.plane.uid("applications/on-prod")
}

func TestLFSDownloadsOnlyWhatACommitAdds(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": w.git.LFS.Store(configMap("a", "1")), "a/d.yaml": w.git.LFS.Store(configMap("d", "1"))})
	w.plane.apply(application("a"))
	w.app("a", condition(v1alpha1.ConditionComparisonError, "enableLfs"))

	w.secret("repo", "repository", map[string]string{"url": w.repo.URL, "enableLfs": "true"})
	w.app("a", synced)
	w.push(files{"a/c.yaml": w.git.LFS.Store(configMap("a", "2"))})
	w.awaitValue("a", "2")
	assert.Equal(t, "1", w.value("d"))
	assert.EqualValues(t, 3, w.git.LFS.Downloads.Load())
}

func TestOrphanedResources(t *testing.T) {
	w := newWorld(t)
	watching := func(warn bool) string {
		return project("team", fmt.Sprintf("spec: {orphanedResources: {warn: %t, ignore: [{kind: ConfigMap, name: 'kept-*'}]}, "+
			"namespaceResourceWhitelist: [{group: '', kind: ConfigMap}, {group: '', kind: Secret}, {group: apps, kind: '*'}]}", warn))
	}
	w.plane.apply(watching(true))
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, inTeam)
	w.deploy("b", files{"b/c.yaml": configMap("b", "1")})
	owned := fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: %s}]}", w.uid("configmaps/a"))
	w.apply(configMap("kept-1", "1"), configMap("owned", "1", owned), configMap("kube-root-ca.crt", "1"), job("not-permitted"), deployment("stray"))
	orphans := func(words ...string) {
		w.app("a", synced, condition(v1alpha1.ConditionOrphanedResourceWarning, words...))
	}
	orphans("Application has 1 orphaned resources", "Deployment", "stray")

	// This app has no finalizer, and so leaves its object behind.
	w.plane.delete("applications/b")
	orphans("Application has 2 orphaned resources", w.expand("ConfigMap $NS/b"))

	warning := w.app("a").Status.Conditions
	w.restart()
	assert.Equal(t, warning, w.settle("a").Status.Conditions)

	w.delete("deployments/stray")
	orphans("Application has 1 orphaned resources")

	w.plane.apply(watching(false))
	w.app("a", noConditions)
	assert.EqualValues(t, 1, w.metric(w.expand(`argocd_app_orphaned_resources_count{name="a",namespace="$PLANE",project="team"}`)))
	assert.Equal(t, "1", w.value("b"), "an orphan is never deleted")
}

func TestControllerTakesFlagsFromCommandParameters(t *testing.T) {
	w := newIdleWorld(t)
	params := func(data string) {
		w.plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cmd-params-cm}, data: {" + data + "}}")
	}
	params("applicationsetcontroller.enable.tokenref.strict.mode: sometimes")
	output := harness.Run(t, binary, t.TempDir(), "controller", "--kubeconfig", w.installation.User.Kubeconfig, "--namespace", w.plane.namespace,
		"--webhook-bind-address=0", "--metrics-bind-address=0", "--health-probe-bind-address=0")
	assert.Contains(t, output.Stderr, "correct key applicationsetcontroller.enable.tokenref.strict.mode")

	params("applicationsetcontroller.policy: create-update, controller.log.format: json, application.namespaces: '$NS-team-*, other', redis.db: '1'")
	w.start("--log-format=text")
	w.launch([]string{"a", "b"}, "spec: {syncPolicy: {applicationsSync: sync}}")
	w.push(files{"apps/b": removed, "apps/c/c.yaml": configMap("c", "1")})
	w.awaitValue("c", "1")
	w.plane.refreshSet()
	w.plane.uid("applications/b")

	w.team("red")
	assert.Contains(t, w.controller.Log(), `key=applicationsetcontroller.policy flag="--policy=create-update"`)
	assert.Contains(t, w.controller.Log(), "keys=redis.db")
}

func TestAppsOfARepositoryThatIsStillThereGoOnlyWithApproval(t *testing.T) {
	const token = "{secretName: forge, key: token}"
	const gitLab = "gitlab: {group: org, api: '%s', tokenRef: " + token + "}"
	const azure = "azureDevOps: {organization: org, teamProject: My Project, api: '%s', accessTokenRef: " + token + "}"
	for name, c := range map[string]struct {
		provider, says string
		becomes        forge.Repository
	}{
		"archived in GitLab":       {gitLab, "is archived", forge.Repository{Name: "Old_Shop", Branches: []string{"main"}, Archived: true}},
		"turned off in GitLab":     {gitLab, "has no branch", forge.Repository{Name: "Old_Shop", Disabled: true}},
		"disabled in Azure DevOps": {azure, "has no branch", forge.Repository{Name: "Old_Shop", Branches: []string{"main"}, Disabled: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "--generate-only")
			live := func(name string) forge.Repository { return forge.Repository{Name: name, Branches: []string{"main"}} }
			server := forge.Start(t, live("Old_Shop"), live("web"), live("api"))
			generator := "scmProvider: {requeueAfterSeconds: 1, " + fmt.Sprintf(c.provider, server.URL) + "}"
			w.plane.apply(tokenSecret, serviceSet("fleet", generator, "{{.repository | normalize}}"))
			w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "api old-shop web")

			server.With(func(s *forge.State) { s.Repositories[0] = c.becomes })
			w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "Old_Shop", c.says)
			assert.Nil(t, w.app("old-shop").DeletionTimestamp)
			w.flotilla(0, "approve", "appset/fleet", "--yes")
			w.await(func() error { return expect(w.app("old-shop").DeletionTimestamp != nil, true) })

			w.plane.edit("applications/old-shop", "metadata: {finalizers: null}")
			w.plane.awaitGone("applications/old-shop")
			server.With(func(s *forge.State) { s.Repositories = s.Repositories[:2] })
			w.await(func() error { return expect(w.app("api").DeletionTimestamp != nil, true) })
		})
	}
}

func TestAFileThatLFSLacksFailsOnlyItsReadersUntilItIsPushed(t *testing.T) {
	w := newWorld(t)
	_, lacking := gitserver.Pointer(configMap("a", "late"))
	w.commit(files{"a/c.yaml": lacking, "b/c.yaml": w.git.LFS.Store(configMap("b", "1"))})
	w.secret("repo", "repository", map[string]string{"url": w.repo.URL, "enableLfs": "true"})
	w.plane.apply(application("a"), application("b"))
	w.app("a", condition(v1alpha1.ConditionComparisonError, "c.yaml", "git lfs push"))
	w.awaitValue("b", "1")

	w.git.LFS.Store(configMap("a", "late"))
	w.settle("b")
	w.awaitValue("a", "late")
}
