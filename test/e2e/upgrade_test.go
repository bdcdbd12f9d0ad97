package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// formatVersion1 is the commit whose controller stored format version 1.
const formatVersion1 = "2f5ef91"

// buildRelease builds an earlier commit from the checkout's history, once.
func buildRelease(t *testing.T, commit string) string {
	root := scope.Root(t)
	built := filepath.Join(root, "bin", "flotilla-"+commit)
	if _, err := os.Stat(built); err == nil {
		return built
	}
	run := func(dir string, args ...string) {
		command := exec.CommandContext(t.Context(), args[0], args[1:]...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	if exec.CommandContext(t.Context(), "git", "-C", root, "cat-file", "-e", commit).Run() != nil {
		t.Skipf("this checkout lacks the commit %s: run git fetch --unshallow", commit)
	}
	source := t.TempDir()
	run(root, "git", "archive", "--output", filepath.Join(source, "source.tar"), commit)
	run(source, "tar", "-xf", "source.tar")
	run(source, "go", "build", "-o", built, "./cmd/flotilla")
	return built
}

// digestShown reads the digest as a person did in format version 1, which had only the sentence.
func digestShown(message string) string {
	return regexp.MustCompile(`approve-deletion=(\w+)`).FindStringSubmatch(message)[1]
}

// installFormatVersion1 makes the next controller that starts one of that release.
func (w *world) installFormatVersion1() {
	w.installation = harness.Install(w.T, buildRelease(w.T, formatVersion1), w.cluster, w.plane.namespace)
}

func TestUpgradeFromFormatVersion1WritesNoWorkload(t *testing.T) {
	w := newIdleWorld(t)
	current := w.installation
	w.installFormatVersion1()
	tenants := []string{"--application-namespaces", w.expand("$NS-team-*")}
	w.start(tenants...)
	red := w.team("red")

	// These are at rest.
	w.commit(files{"found/f/c.yaml": configMap("f", "1"), "placed/p/c.yaml": configMap("p", "1")})
	w.plane.apply(
		"{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: found}, "+
			"spec: {repoURL: $REPO, include: [found/*], defaults: {destination: {namespace: $NS}}}}",
		folderSet("metadata: {name: placing, annotations: {flotilla.dev/template-namespace: 'true'}}",
			"spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: placed/*}]}}]}",
			"spec: {template: {metadata: {namespace: $NS-team-red}, spec: {project: red}}}"))
	w.app("found-f", synced)
	red.awaitApp("p", synced)
	w.deploy("chart", files{
		"chart/Chart.yaml":            chartYAML,
		"chart/templates/random.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {value: {{ randAlpha 16 }}}}",
	})
	w.deploy("drifted", files{"drifted/c.yaml": configMap("drifted", "1")}, noSelfHeal)
	w.edit("configmaps/drifted", "data: {value: edited}")
	w.app("drifted", outOfSync)

	// These have a hold, a failed sync, and a sync that waits for its hook.
	children := numbered(7)
	w.launch(children)
	w.deploy("root", files{"root/x.yaml": application("x", manual), "root/y.yaml": application("y", manual), "root/c.yaml": configMap("root", "1")},
		inPlane)
	w.deploy("failed", files{"failed/c.yaml": configMap("failed", "1")}, noRetry)
	w.deploy("running", files{"running/c.yaml": configMap("running", "1")})
	w.commit(without(children[:6]...))
	w.push(files{
		"root/x.yaml":    removed,
		"root/y.yaml":    removed,
		"failed/c.yaml":  join(job("check", argo("hook", "PreSync")), configMap("failed", "2")),
		"running/c.yaml": join(job("migrate", argo("hook", "PreSync")), configMap("running", "2")),
	})
	w.finishJob("check", false)
	w.app("failed", operation(v1alpha1.OperationFailed))
	startedAt := w.app("running", waiting("migrate")).Status.OperationState.StartedAt
	setDigest := digestShown(w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld))
	appDigest := digestShown(w.app("root", idle, condition(v1alpha1.ConditionDeletionHeld)).Status.Conditions[0].Message)
	hook := w.uid("jobs/migrate")
	w.kill()

	audit := w.audit()
	w.installation = current
	w.start(tenants...)
	assert.Equal(t, setDigest, w.awaitHold("applicationsets/fleet", 6).Digest)
	assert.Equal(t, appDigest, w.awaitHold("applications/root", 2).Digest)
	w.settle("found-f", "chart", "drifted", "failed", "root", "app-6")
	red.refresh("p")
	w.plane.refresh("running")
	w.app("failed", condition(v1alpha1.ConditionSyncError, "check"))
	assert.Empty(t, slices.DeleteFunc(writes(audit), func(r localcluster.Request) bool { return r.ObjectRef.Namespace != w.namespace }))

	assert.Equal(t, hook, w.uid("jobs/migrate"))
	w.finishJob("migrate", true)
	w.awaitValue("running", "2")
	assert.Equal(t, startedAt, w.app("running", synced).Status.OperationState.StartedAt, "it is the same operation")

	w.flotilla(0, "approve", "fleet", "--digest", setDigest)
	w.awaitGone("configmaps/app-0", "configmaps/app-5")
	w.plane.delete("applicationsets/placing")
	w.plane.delete("appssources/found")
	w.awaitGone("configmaps/p", "configmaps/f")
}
