package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/registry"
)

func TestBranchesTagsAndCommits(t *testing.T) {
	w := newWorld(t)
	w.git.RequireLogin("robot", "password")
	w.secret("org", "repo-creds", map[string]string{"url": w.git.URL, "username": "robot", "password": "password\n"})
	content := func(value string) files {
		return files{
			"branch/c.yaml": configMap("branch", value),
			"tag/c.yaml":    configMap("tag", value),
			"commit/c.yaml": configMap("commit", value),
		}
	}
	first := w.commit(content("1"))
	w.repo.Git("tag", "--annotate", "--message=Release", "v1")
	for name, revision := range map[string]string{"branch": "main", "tag": "v1", "commit": first} {
		w.plane.apply(application(name, fmt.Sprintf("spec: {source: {targetRevision: %q}}", revision)))
		w.app(name, synced, at(first))
	}

	w.push(content("2"))
	w.awaitValue("branch", "2")
	w.settle("tag", "commit")
	assert.Equal(t, []string{"1", "1"}, []string{w.value("tag"), w.value("commit")})

	w.plane.edit("applications/tag", "spec: {source: {targetRevision: v2}}")
	w.app("tag", condition(v1alpha1.ConditionComparisonError, "v2"))
	w.repo.Git("tag", "v2")
	w.controller.Pushed(w.repo.URL)
	w.awaitValue("tag", "2")
}

func TestPollFindsCommitsAndWritesNothingAtRest(t *testing.T) {
	w := newIdleWorld(t)
	w.configure(map[string]string{"timeout.reconciliation": "200ms", "timeout.reconciliation.jitter": "0s"})
	w.start()
	w.launch([]string{"a", "b", "c"})
	w.commit(files{"apps/a/config.yaml": configMap("a", "2")})
	w.awaitValue("a", "2")
	w.app("a", synced)
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].status", "Synced Synced Synced")

	const listings = `flotilla_source_listings_total{result="success"}`
	versions := func() []string { return []string{w.app("a").ResourceVersion, w.app("b").ResourceVersion} }
	before := versions()
	polls := w.metric(listings)
	requests := w.git.Requests()
	audit := w.audit()

	w.await(func() error { return expect(w.metric(listings) >= polls+5, true) })
	newRequests := w.git.Requests() - requests
	newPolls := w.metric(listings) - polls
	assert.LessOrEqual(t, float64(newRequests), newPolls+1, "one request for each poll, however many apps")
	assert.Equal(t, before, versions())
	assert.Empty(t, writes(audit))
}

func TestRequeueAfterSecondsPollsForOneSet(t *testing.T) {
	w := newWorld(t)
	w.launch(
		[]string{"a"},
		"spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, requeueAfterSeconds: 1, directories: [{path: apps/*}]}}]}",
	)
	w.commit(folders("b"))
	w.awaitValue("b", "1")
}

func TestWebhooksAreVerified(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.apply(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "argocd-secret"},
  "stringData": {"webhook.github.secret": "hub", "webhook.gitlab.secret": "lab", "webhook.gogs.secret": "tea"}}`)
	w.start()
	w.deploy("a", files{"a/config.yaml": configMap("a", "1")})
	sign := func(secret, payload string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(payload))
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	push := harness.PushPayload(w.repo.URL)
	gitlabPush := fmt.Sprintf(`{"project":{"git_http_url":%q}}`, w.repo.URL)

	for secret, send := range map[string]func(secret string) error{
		"hub": func(s string) error {
			return w.controller.Post(push, "X-GitHub-Event", "push", "X-Hub-Signature-256", "sha256="+sign(s, push))
		},
		"lab": func(s string) error {
			return w.controller.Post(gitlabPush, "X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", s)
		},
		"tea": func(s string) error {
			return w.controller.Post(push, "X-Gitea-Event", "push", "X-Gitea-Signature", sign(s, push))
		},
	} {
		w.commit(files{"a/config.yaml": configMap("a", secret)})
		require.ErrorContains(t, send("guess"), "400")
		require.NoError(t, send(secret))
		w.awaitValue("a", secret)
	}
	require.ErrorContains(t, w.controller.Post(push, "X-GitHub-Event", "push"), "signature")
}

func TestSSHKeyIsRotatedAndHistoryRewritten(t *testing.T) {
	w := newWorld(t)
	ssh := w.git.ServeSSH()
	_, retired := gitserver.NewKey(t)
	url := ssh.URL + "/repo.git"
	knownHosts := w.inline(map[string]string{"ssh_known_hosts": ssh.KnownHosts})
	w.plane.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-ssh-known-hosts-cm}\ndata: " + knownHosts)
	w.secret("key", "repository", map[string]string{"url": url, "sshPrivateKey": retired})
	w.commit(files{"a/c.yaml": configMap("a", "1")})
	w.plane.apply(application("a", "spec: {source: {repoURL: '"+url+"'}}"))
	w.app("a", condition(v1alpha1.ConditionComparisonError, "authentication failed"))

	w.secret("key", "repository", map[string]string{"url": url, "sshPrivateKey": ssh.PrivateKey})
	w.awaitValue("a", "1")

	w.push(files{"a/c.yaml": configMap("a", "2")})
	w.awaitValue("a", "2")

	w.repo.Git("reset", "--hard", "HEAD~")
	w.push(files{"a/d.yaml": configMap("d", "1")})
	w.awaitValue("d", "1")
	w.awaitValue("a", "1")
}

func TestChartRangeFollowsItsRepository(t *testing.T) {
	w := newWorld(t)
	charts := registry.Start(t)
	charts.Publish("web", "1.0.0", registry.Chart(t, "web", "1.0.0"))
	w.commit(files{"values.yaml": "note: ' first'"})
	sources := fmt.Sprintf(`spec: {source: null, sources: [
  {repoURL: '%s', chart: web, targetRevision: 1.x, helm: {valueFiles: [$env/values.yaml]}},
  {repoURL: $REPO, ref: env}]}`, charts.URL)
	w.plane.apply(application("a", sources))
	w.awaitValue("web", "1.0.0 first")

	revision := w.push(files{"values.yaml": "note: ' second'"})
	w.awaitValue("web", "1.0.0 second")
	w.app("a", synced)

	charts.Publish("web", "1.1.0", registry.Chart(t, "web", "1.1.0"))
	assert.Equal(t, []string{"1.1.0", revision}, w.settle("a").Status.Sync.Revisions)
	assert.Equal(t, "1.1.0 second", w.value("web"))
}
