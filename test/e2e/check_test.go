package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

func TestCheckFailsWhileAnythingWouldBeLost(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "bad")})
	w.app("a", health(v1alpha1.HealthHealthy))
	w.kill()
	w.plane.configureNotifications(nil, map[string]string{"slack-token": "hidden-token"})
	assert.Contains(t, w.flotilla(0, "check"), "notifications: argocd-notifications-cm")

	config := map[string]string{"oidc.config": "clientSecret: hidden-secret"}
	for key, value := range badIsDegraded {
		config[key] = value
	}
	w.configure(config)
	w.plane.apply(
		deployment("argocd-server"),
		application("hydrated", "spec: {source: null, sourceHydrator: {drySource: {repoURL: $REPO, targetRevision: main, path: a}, "+
			"syncSource: {targetBranch: live, path: a}}}"),
	)
	output := w.flotilla(1, "check")
	require.NoError(t, says(output, []string{
		"Argo CD's API server", "single sign-on", "spec.sourceHydrator is not supported", "/a is Healthy, and would be Degraded", "it is bad", "Remedy: ",
	}))
	assert.NotContains(t, output, "hidden-")

	w.plane.delete("applications/hydrated")
	w.flotilla(1, "check", "--accept", "api-server,sso")
	assert.Contains(t, w.flotilla(0, "check", "--accept", "api-server,sso,health"), "accepted")
	assert.Contains(t, w.flotilla(1, "check", "--accept", "everything"), "api-server")
}

// Image Updater picks apps by status.sourceType and status.summary.images, and then writes one of these two.
func TestImageUpdatersWriteBackIsDeployed(t *testing.T) {
	w := newWorld(t)
	runs := func(image string) appCheck {
		return func(app *v1alpha1.Application) error {
			return expect(string(app.Status.SourceType)+" "+w.inline(app.Status.Summary.Images), `Kustomize ["`+image+`"]`)
		}
	}
	w.deploy("a", files{"a/web.yaml": deployment("web"), "a/kustomization.yaml": "resources: [web.yaml]"})
	w.app("a", runs("web:1"))

	w.plane.edit("applications/a", "spec: {source: {kustomize: {images: ['web:2']}}}")
	w.app("a", synced, runs("web:2"))
	w.push(files{"a/.argocd-source-a.yaml": "kustomize:\n  images:\n  - web:3\n"})
	w.app("a", synced, runs("web:3"))
	w.awaitField("deployments/web", ".spec.template.spec.containers[0].image", "web:3")
}

func TestCheckFailsIfTheMoveWouldDeleteUnasked(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/d.yaml": configMap("d", "1")})
	w.kill()
	w.commit(files{"a/d.yaml": removed})
	assert.Contains(t, w.flotilla(1, "check"), "deletions: ")
	w.flotilla(0, "check", "--accept", "deletions")
	w.plane.edit("applications/a", manual)
	w.flotilla(0, "check")
}

func TestCheckOfANamespaceWithNoArgoCDIsNoAllClear(t *testing.T) {
	w := newIdleWorld(t)
	output := harness.Run(w, binary, w.repo.Dir, "check", "--kubeconfig", w.cluster.Kubeconfig, "-n", w.namespace)
	assert.Equal(t, 1, output.ExitCode)
	assert.Contains(t, output.Stderr, "holds no Argo CD")
}
