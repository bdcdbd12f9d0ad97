package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// fillPlaceholders is a plugin's script. It notes each run in $STATE/runs.
const fillPlaceholders = `echo $ARGOCD_APP_NAME >>$STATE/runs; sed "s/<word>/$(cat $STATE/word)/" *.yaml`

// sharedVolumes stands for those that a controller shares with its sidecars.
type sharedVolumes struct {
	w *world
	// state is a folder that plugins and the test can both reach.
	sockets, state string
}

func (w *world) newSharedVolumes() *sharedVolumes {
	// The path of a socket must be short.
	sockets, err := os.MkdirTemp("", "sockets")
	require.NoError(w, err)
	w.Cleanup(func() { _ = os.RemoveAll(sockets) })
	p := &sharedVolumes{w: w, sockets: sockets, state: w.TempDir()}
	p.write("word", "filled")
	p.write("runs", "")
	return p
}

func (p *sharedVolumes) write(name, content string) { scope.WriteFile(p.w, p.state, name, content) }

func (p *sharedVolumes) runs(app string) int {
	return strings.Count(scope.ReadFile(p.w, p.state, "runs"), app+"\n")
}

func pluginConfig(name, script, fields string) string {
	return fmt.Sprintf("kind: ConfigManagementPlugin\nmetadata: {name: %s}\nspec: {generate: {command: [sh, -c, %q]}, %s}", name, script, fields)
}

// startSidecar runs the binary by the name, and with the flags, that a sidecar for Argo CD has.
func (p *sharedVolumes) startSidecar(name, script, fields string) *scope.Process {
	dir := p.w.TempDir()
	scope.WriteFile(p.w, dir, "plugin.yaml", pluginConfig(name, script, fields))
	server := filepath.Join(dir, "argocd-cmp-server")
	require.NoError(p.w, os.Symlink(binary, server))
	process := scope.StartProcess(p.w, "env", "ARGOCD_PLUGINSOCKFILEPATH="+p.sockets, "STATE="+p.state,
		server, "--config-dir-path", dir, "--loglevel=debug", "--otlp-insecure=true")
	// Unlike a kill, this ends the plugin's commands too.
	p.w.Cleanup(func() { _ = process.Stop(syscall.SIGTERM) })
	p.w.await(func() error { return says(scope.ReadFile(p.w, process.LogFile), []string{"Serving"}) })
	return process
}

func sourceType(want v1alpha1.SourceType) appCheck {
	return func(app *v1alpha1.Application) error { return expect(app.Status.SourceType, want) }
}

func usingPlugin(name string) string { return "spec: {source: {plugin: {name: " + name + "}}}" }

func TestAnAppOfArgoCDsPluginIsBlockedUntilOneClaimsIt(t *testing.T) {
	w := newIdleWorld(t)
	p := w.newSharedVolumes()
	w.commit(files{"a/c.yaml": configMap("a", "<word>"), "b/c.yaml": configMap("b", "<word>")})
	w.apply(configMap("a", "live"), configMap("b", "live"))
	const rendered = "status: {sourceType: Plugin}"
	w.plane.apply(application("a", rendered), application("b", rendered))
	const refusal = "a config management plugin rendered this app last"
	assert.Equal(t, 2, strings.Count(w.flotilla(1, "check"), refusal))
	const rule = "discover: {fileName: c.yaml}"
	local := scope.WriteFile(t, t.TempDir(), "plugin.yaml", pluginConfig("own", "sed 's/<word>/local/' c.yaml", rule))
	assert.Contains(t, w.flotilla(0, "check", "--plugin", local), "+  value: local")

	w.start("--plugin-sockets", p.sockets)
	blocked := condition(v1alpha1.ConditionComparisonError, refusal)
	w.app("a", blocked, sourceType("Plugin"))
	w.restart()
	w.push(files{"a/c.yaml": configMap("a", "<word> again")})
	w.settle("a", "b")
	assert.False(t, w.sync("a", "{}").Phase == v1alpha1.OperationSucceeded)
	w.app("a", blocked, sourceType("Plugin"))
	assert.Equal(t, "live", w.value("a"))

	w.plane.edit("applications/b", "metadata: {annotations: {flotilla.dev/skip-plugins: 'true'}}")
	w.app("b", synced, sourceType("Directory"))
	p.startSidecar("own", fillPlaceholders, rule)
	w.awaitValue("a", "filled again")
	w.app("a", synced, noConditions, sourceType("Plugin"))
	w.settle("b")
	assert.Equal(t, "<word>", w.value("b"))
}

func TestCommitsRunAPluginOnlyForTheAppsThatTheyMayTouch(t *testing.T) {
	w := newIdleWorld(t)
	p := w.newSharedVolumes()
	p.startSidecar("own", fillPlaceholders, `discover: {find: {command: [sh, -c, 'echo seen-$ARGOCD_APP_NAME. >>$STATE/runs; grep "<word>" *']}}`)
	w.start("--plugin-sockets", p.sockets)
	w.commit(files{
		"wide/c.yaml": configMap("wide", "<word>"), "narrow/c.yaml": configMap("narrow", "<word>"), "plain/c.yaml": configMap("plain", "1"),
		"lib/deep/shared": "1",
	})
	w.plane.apply(application("wide"), application("plain"), application("narrow", argo("manifest-generate-paths", ".; ../lib/*")))
	runs := func() []int {
		w.settle("wide", "narrow", "plain")
		return []int{p.runs("wide"), p.runs("narrow"), p.runs("seen-plain.")}
	}
	for _, name := range []string{"wide", "narrow", "plain"} {
		w.app(name, synced)
	}
	assert.Equal(t, []int{1, 1, 1}, runs())

	// A refresh starts a run again that is under way, so each must end first.
	w.app("wide", at(w.push(files{"README.md": "Hello"})))
	assert.Equal(t, []int{2, 1, 1}, runs())
	revision := w.push(files{"lib/deep/shared": "2"})
	w.app("wide", at(revision))
	w.app("narrow", at(revision))
	assert.Equal(t, []int{3, 2, 1}, runs())

	// Only a hard refresh finds what has changed outside git.
	p.write("word", "rotated")
	w.plane.edit("applications/narrow", argo("refresh", "hard"))
	w.awaitValue("narrow", "rotated")
	assert.Equal(t, []int{3, 3, 1}, runs())

	w.push(files{"plain/c.yaml": configMap("plain", "<word>")})
	w.awaitValue("plain", "rotated")
}

func TestAPluginThatHangsOrDiesFailsOnlyItsOwnApps(t *testing.T) {
	w := newIdleWorld(t)
	p := w.newSharedVolumes()
	const waitForGate = `echo started >>$STATE/runs; until [ -e $STATE/gate ]; do sleep 1; done; cat *.yaml`
	p.startSidecar("stuck", waitForGate, "")
	healthy := p.startSidecar("healthy", fillPlaceholders, "discover: {fileName: claimed.yaml}")
	w.start("--plugin-sockets", p.sockets, "--plugin-timeout", "10m")

	// There are more of them than a cluster's queue has workers, even with the extra ones for slow reconciles.
	const stuck = 90
	w.commit(files{"stuck/c.yaml": "{apiVersion: v1, kind: List, items: []}", "good/claimed.yaml": configMap("good", "<word>")})
	for i := range stuck {
		w.plane.apply(application(fmt.Sprint("stuck-", i), manual, usingPlugin("stuck"), "spec: {source: {path: stuck}}"))
	}
	w.await(func() error { return expect(p.runs("started"), 16) })
	w.deploy("good", nil)
	w.deploy("plain", files{"plain/c.yaml": configMap("plain", "1")})
	assert.Equal(t, 16, p.runs("started"))

	require.Error(t, healthy.Stop(os.Kill))
	w.push(files{"good/claimed.yaml": configMap("good", "<word> again"), "plain/c.yaml": configMap("plain", "2")})
	w.app("good", condition(v1alpha1.ConditionComparisonError, "plugin healthy", "does not answer"))
	w.awaitValue("plain", "2")
	assert.Equal(t, "filled", w.value("good"))
	p.startSidecar("healthy", fillPlaceholders, "discover: {fileName: claimed.yaml}")
	w.awaitValue("good", "filled again")

	p.write("gate", "")
	for i := range stuck {
		w.app(fmt.Sprint("stuck-", i), synced, sourceType("Plugin"))
	}
}

func TestAPluginsFailureIsShownAndTriedAgain(t *testing.T) {
	w := newIdleWorld(t)
	p := w.newSharedVolumes()
	p.startSidecar("own", `. ./run; `+fillPlaceholders, "")
	w.start("--plugin-sockets", p.sockets, "--plugin-timeout", "5s")
	for name, test := range map[string]struct{ script, says string }{
		"hangs":   {"echo asking vault >&2; sleep 600", "time limit of 5s"},
		"floods":  {"yes", "limit of 64 MiB"},
		"crashes": {"[ -e $STATE/unsealed ] || { echo vault is sealed >&2; exit 2; }", "vault is sealed"},
	} {
		w.commit(files{name + "/run": test.script, name + "/c.yaml": configMap(name, "<word>")})
		w.plane.apply(application(name, usingPlugin("own"), argo("manifest-generate-paths", ".")))
		w.app(name, condition(v1alpha1.ConditionComparisonError, "plugin own", test.says))
	}
	p.write("unsealed", "")
	w.awaitValue("crashes", "filled")
}

func TestACommitDuringAPluginsRunIsNotLost(t *testing.T) {
	w := newIdleWorld(t)
	p := w.newSharedVolumes()
	p.startSidecar("own", `echo started >>$STATE/runs; until [ -e $STATE/$ARGOCD_APP_REVISION ]; do sleep 0.1; done; cat *.yaml`, "")
	w.start("--plugin-sockets", p.sockets)
	w.deploy("b", files{"a/c.yaml": configMap("a", "0"), "b/c.yaml": configMap("b", "0"), "b/moves.yaml": configMap("moves", "1")})
	p.write(w.repo.Git("rev-parse", "HEAD"), "")
	w.plane.apply(application("a", usingPlugin("own")))
	w.app("a", synced)
	moved := w.uid("configmaps/moves")

	first := w.push(files{"a/c.yaml": configMap("a", "1")})
	w.await(func() error { return expect(p.runs("started"), 2) })
	second := w.push(files{"a/c.yaml": configMap("a", "2"), "a/moves.yaml": "---\n" + configMap("moves", "1"), "b/moves.yaml": removed})
	w.plane.refresh("b")

	// The first run counts, or a busy repository would keep the app from ever rendering.
	p.write(first, "")
	w.awaitValue("a", "1")
	w.plane.refresh("b")
	assert.Equal(t, moved, w.uid("configmaps/moves"))
	p.write(second, "")
	w.awaitValue("a", "2")
	w.app("a", synced)
	w.settle("b")
	assert.Equal(t, moved, w.uid("configmaps/moves"))

	// A rollback runs the plugin on an older commit.
	assert.Equal(t, v1alpha1.OperationSucceeded, w.sync("a", "{revision: "+first+"}").Phase)
}

func TestTheControllerWaitsForThePluginsOfItsPod(t *testing.T) {
	w := newIdleWorld(t)
	p := w.newSharedVolumes()
	w.plane.apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: own}, spec: {serviceAccountName: flotilla,
  volumes: [{name: plugins, emptyDir: {}}], containers: [{name: proxy, image: any},
  {name: flotilla, image: any, volumeMounts: [{name: plugins, mountPath: %q}]},
  {name: late, image: any, volumeMounts: [{name: plugins, mountPath: /plugins}]}]}}`, p.sockets))
	w.start("--plugin-sockets", p.sockets, "--pod", "own")
	w.commit(files{"new/c.yaml": configMap("new", "<word>")})
	w.plane.apply(application("new"))
	w.deploy("named", files{"named/c.yaml": configMap("named", "1")}, "spec: {source: {directory: {recurse: true}}}")
	w.settle("named")
	assert.Equal(t, absent, w.value("new"))

	p.startSidecar("late", fillPlaceholders, "discover: {fileName: c.yaml}")
	w.awaitValue("new", "filled")
	assert.Len(t, w.app("new", synced).Status.History, 1)
}

func TestAPluginIsLentGitCredentialsOnlyIfItAsks(t *testing.T) {
	const password = "zebra-stripes"
	w := newIdleWorld(t)
	p := w.newSharedVolumes()
	const script = `GIT_TERMINAL_PROMPT=0 GIT_CONFIG_GLOBAL=/dev/null git ls-remote $ARGOCD_APP_SOURCE_REPO_URL >&2 || exit; . ./run; cat *.yaml`
	p.startSidecar("asks", script, "provideGitCreds: true")
	p.startSidecar("other", script, "")
	w.git.RequireLogin("reader", password)
	w.secret("login", "repository", map[string]string{"url": w.repo.URL, "username": "reader", "password": password})
	w.start("--plugin-sockets", p.sockets, "--plugin-use-manifest-generate-paths")

	w.commit(files{"unlisted": "", "careless/run": "env | grep GIT_CONFIG_VALUE >&2; exit 1"})
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/run": "[ ! -e ../unlisted ] || exit"},
		usingPlugin("asks"), argo("manifest-generate-paths", "."))
	w.plane.apply(application("b", usingPlugin("other"), "spec: {source: {path: a}}"), application("careless", usingPlugin("asks")))
	w.app("b", condition(v1alpha1.ConditionComparisonError, "could not read Username"))
	w.app("careless", condition(v1alpha1.ConditionComparisonError, "Authorization: Basic ***"))
}
