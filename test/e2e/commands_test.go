package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func (w *world) runAs(kubeconfig string, args ...string) harness.Output {
	w.Helper()
	return harness.Run(w, binary, w.repo.Dir, append(args, "--kubeconfig", kubeconfig, "-n", w.plane.namespace)...)
}

// flotilla runs a command as an admin, checks its exit code, and gives all that it printed.
func (w *world) flotilla(code int, args ...string) string {
	w.Helper()
	output := w.runAs(w.cluster.Kubeconfig, args...)
	require.Equal(w, code, output.ExitCode, "%v\n%s%s", args, output.Stdout, output.Stderr)
	return output.Stdout + output.Stderr
}

func secretWith(value string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + value + ", user: unchanged-name}}\n"
}

func TestAppCommands(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "one"), "a/s.yaml": secretWith("first-password"), "a/old.yaml": configMap("old", "1")})
	w.flotilla(0, "app", "create", "a", "--repo", w.repo.URL, "--path", "a", "--dest-namespace", w.namespace)
	w.app("a", outOfSync)
	assert.Regexp(t, `Why: +ConfigMap a is missing .*not synced automatically`, w.flotilla(0, "app", "get", "a"))
	assert.Contains(t, w.flotilla(1, "app", "wait", "a", "--timeout", "2s"), "timed out")
	assert.Contains(t, w.flotilla(0, "app", "sync", w.plane.namespace+"/a"), "sync succeeded")
	assert.Equal(t, "one", w.value("a"))
	w.flotilla(0, "app", "wait", "a")
	assert.Regexp(t, `\na +Synced +Healthy +default`, w.flotilla(0, "app", "list"))
	assert.Contains(t, w.flotilla(0, "app", "list", "-o", "json"), `"kind": "Application"`)
	assert.NotContains(t, w.flotilla(0, "app", "list", "-l", "tier=none"), "Synced")
	assert.Equal(t, "No changes.\n", w.flotilla(0, "app", "diff", "a", "--exit-code"))
	completed := harness.Run(t, binary, ".", "__complete", "app", "get", "--kubeconfig", w.cluster.Kubeconfig, "-n", w.plane.namespace, "")
	assert.Equal(t, "a\n:4\n", completed.Stdout)

	watching := scope.StartProcess(t, binary, "app", "list", "--watch", "--kubeconfig", w.cluster.Kubeconfig, "-n", w.plane.namespace)
	w.push(files{"a/c.yaml": configMap("a", "two"), "a/s.yaml": secretWith("second-password"), "a/old.yaml": removed})
	w.await(func() error { return says(scope.ReadFile(t, watching.LogFile), []string{"OutOfSync"}) })
	shown := w.flotilla(1, "app", "diff", "a", "--exit-code")
	require.NoError(t, says(shown, []string{"-  value: one", "+  value: two", "+  password: '*** (after)'", "   user: '***'", "old deleted"}))
	assert.NotRegexp(t, `-password|LXBhc3N3b3Jk|c2Vjb25k|Zmlyc3Qt`, shown)
	w.flotilla(2, "app", "diff", "absent", "--exit-code")

	w.flotilla(0, "app", "pause", "a")
	assert.Contains(t, w.flotilla(1, "app", "sync", "a"), "is paused")
	w.flotilla(0, "app", "resume", "a")
	w.flotilla(0, "app", "sync", "a", "--prune")
	w.awaitGone("configmaps/old")
	assert.Regexp(t, `(?s)\n0 .*\n1 `, w.flotilla(0, "app", "history", "a"))
	w.flotilla(0, "app", "rollback", "a")
	assert.Equal(t, "one", w.value("a"))

	w.push(files{"a/c.yaml": configMap("Not_A_Name", "3")})
	assert.Contains(t, w.flotilla(1, "app", "sync", "a"), "Not_A_Name")
	w.flotilla(0, "app", "delete", "a", "--yes")
	w.awaitGone("configmaps/a", "secrets/login")
}

func TestArgoCDHabits(t *testing.T) {
	w := newWorld(t)
	w.plane.apply(project("team"))
	w.deploy("other", files{"other/c.yaml": configMap("other", "1")})
	w.deploy("a", files{"a/c.yaml": join(configMap("one", "1"), configMap("two", "1"))}, inTeam, manual, "operation: {sync: {}}")
	assert.Equal(t, w.plane.namespace+"/a\n", w.flotilla(0, "app", "list", "-p", "team", "-o", "name"))

	w.commit(files{"a/c.yaml": join(configMap("one", "2"), configMap("two", "2"))})
	assert.Regexp(t, `^Name:(?s).*Sync: +OutOfSync`, w.flotilla(0, "app", "get", "a", "--refresh"))
	assert.Contains(t, w.flotilla(1, "app", "sync", "a", "--resource", "one"), "GROUP:KIND:NAME")
	assert.Contains(t, w.flotilla(1, "app", "sync", "a", "--resource", ":ConfigMap:three"), "has no object")
	assert.NotContains(t, w.flotilla(0, "app", "sync", "--project", "team", "--resource", ":ConfigMap:one"), "other")
	assert.Equal(t, "2 1", w.value("one")+" "+w.value("two"))
	assert.Regexp(t, `(?s)one +Synced.*two +OutOfSync`, w.flotilla(0, "app", "resources", "a"))
	assert.Regexp(t, `\n0 .* someone +Flotilla +Change the apps\n`, w.flotilla(0, "app", "history", "a", "-o", "wide"))

	w.commit(files{"a/c.yaml": join(configMap("one", "3"), configMap("two", "3"))})
	assert.Contains(t, w.flotilla(0, "app", "diff", "a", "--hard-refresh"), `+  value: "3"`)
	assert.Contains(t, w.flotilla(1, "app", "sync", "a", "--resource", "!*:*:*"), "leaves no object")
	output := w.runAs(w.cluster.Kubeconfig, "app", "sync", "a", "--resource", "*:ConfigMap:*", "--resource", "!:ConfigMap:one",
		"--timeout", "300", "-o", "json")
	var printed v1alpha1.Application
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &printed), output.Stderr)
	assert.Equal(t, v1alpha1.OperationSucceeded, printed.Status.OperationState.Phase)
	assert.Equal(t, "2 3", w.value("one")+" "+w.value("two"))

	w.flotilla(0, "app", "get", "a", "-o", "wide")
	assert.Contains(t, w.flotilla(1, "app", "resources", "a", "--project", "default"), `is in project "team"`)
	assert.Contains(t, w.flotilla(1, "app", "get", "a", "-N", "elsewhere"), "no Application elsewhere/a")
	assert.Equal(t, w.plane.namespace+"/other\n",
		w.flotilla(0, "app", "list", "-r", w.repo.URL, "-P", "other", "-c", v1alpha1.InClusterServer, "-o", "name"))
	w.flotilla(0, "app", "create", "new", "-N", w.plane.namespace, "-l", "tier=web", "--repo", w.repo.URL, "--path", "other")
	assert.Equal(t, w.plane.namespace+"/new\n", w.flotilla(0, "app", "list", "-l", "tier=web", "-o", "name"))
}

func TestEnvs(t *testing.T) {
	w := newWorld(t)
	first := w.commit(files{"web/envs/staging/c.yaml": configMap("staging", "1"), "web/envs/prod/c.yaml": configMap("prod", "1")})
	w.plane.apply(appsSource("spec: {environments: [{name: staging}, {name: prod}]}"))
	w.plane.apply(application("alone", manual, "metadata: {labels: {flotilla.dev/environment: prod}}"))
	w.app("web-staging", synced)
	w.app("web-prod", synced)
	w.flotilla(0, "app", "pause", "web-prod")
	w.app("web-prod", condition(v1alpha1.ConditionPaused))
	second := w.push(files{"web/envs/staging/c.yaml": configMap("staging", "2"), "web/envs/prod/c.yaml": configMap("prod", "2")})
	w.app("web-staging", synced, at(second))
	w.app("web-prod", outOfSync)

	shown := w.flotilla(0, "envs", "shop")
	assert.Regexp(t, `\nweb +prod +`+first[:7]+` +- +OutOfSync .*paused\nweb +staging +`+second[:7]+` +- +Synced`, shown)
	assert.NotContains(t, shown, "alone")
	assert.Contains(t, w.flotilla(0, "envs", "-o", "json"), `"app": "alone"`)
}

func TestCommandsHaveTheCallersRights(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "one")}, manual, "operation: {sync: {}}")
	viewer := w.cluster.AddUser(t, w.namespace+"-viewer")
	grant := func(in place, rule string) {
		role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: view},
  rules: [{verbs: [get, list, watch], ` + rule + `}]}`
		binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view},
  roleRef: {kind: Role, name: view}, subjects: [{kind: User, name: $NS-viewer}]}`
		in.apply(role, binding)
	}
	grant(w.plane, "apiGroups: [argoproj.io, ''], resources: [applications, configmaps]")
	grant(w.place, "apiGroups: [''], resources: [configmaps]")
	w.push(files{"a/c.yaml": configMap("a", "two")})
	w.await(func() error {
		output := w.runAs(viewer.Kubeconfig, "app", "diff", "a")
		return says(output.Stdout+output.Stderr, []string{"-  value: one", "+  value: two"})
	})
	assert.Contains(t, w.runAs(viewer.Kubeconfig, "tree").Stdout, "Application")
	refused := w.runAs(viewer.Kubeconfig, "app", "sync", "a")
	assert.Equal(t, 1, refused.ExitCode)
	assert.Contains(t, refused.Stderr, "forbidden")
}

func TestTree(t *testing.T) {
	w := newWorld(t)
	content := folders("a", "b", "c")
	content["root/set.yaml"] = folderSet("metadata: {namespace: $PLANE}")
	w.deploy("root", content)
	w.app("c", synced)
	assert.Regexp(t, `\nroot .*\n└─ fleet +ApplicationSet.*\n   ├─ a .*\n   ├─ b .*\n   └─ c +Application +Synced`, w.flotilla(0, "tree"))
	assert.NotContains(t, w.flotilla(0, "tree", "appset/fleet"), "root")
}

// awaitHeldDigest waits until the set named fleet holds so many deletions, and gives the digest of that hold.
func (w *world) awaitHeldDigest(count int) string {
	w.Helper()
	var digest string
	w.await(func() error {
		hold := guard.ReadHold(w.plane.set("fleet").Annotations)
		if hold == nil {
			return errors.New("nothing is held")
		}
		digest = hold.Digest
		return expect(hold.Count, count)
	})
	return digest
}

// commandLine is a command for a shell. No word of a test needs more than plain quotes.
func (w *world) commandLine(args ...string) string {
	words := slices.Concat([]string{binary}, args, []string{"--kubeconfig", w.cluster.Kubeconfig, "-n", w.plane.namespace})
	return "'" + strings.Join(words, "' '") + "'"
}

// pipeTo runs a command with an answer on its standard input, which is then no terminal.
func (w *world) pipeTo(answer string, args ...string) harness.Output {
	w.Helper()
	return harness.Run(w, "sh", w.repo.Dir, "-c", "echo "+answer+" | "+w.commandLine(args...))
}

// askOnTerminal runs a command on a terminal until it asks. The result types an answer, and waits for the end.
func (w *world) askOnTerminal(args ...string) func(answer string) harness.Output {
	w.Helper()
	if _, err := exec.LookPath("script"); err != nil || runtime.GOOS != "linux" {
		w.Skip("the terminal comes from util-linux's script, which is not installed")
	}
	screen := must(os.Create(filepath.Join(w.TempDir(), "screen")))
	defer screen.Close()
	ctx, cancel := context.WithTimeout(w.Context(), 2*(*patience))
	w.Cleanup(cancel)
	command := exec.CommandContext(ctx, "script", "--quiet", "--return", "--command", w.commandLine(args...), os.DevNull)
	command.Stdout = screen
	keyboard := must(command.StdinPipe())
	require.NoError(w, command.Start())
	w.await(func() error { return says(scope.ReadFile(w, screen.Name()), []string{"[y/N]"}) })

	return func(answer string) harness.Output {
		must(io.WriteString(keyboard, answer+"\n"))
		_ = command.Wait() // The caller checks the exit code.
		return harness.Output{Stdout: scope.ReadFile(w, screen.Name()), ExitCode: command.ProcessState.ExitCode()}
	}
}

const allowOneDeletion = "metadata: {annotations: {flotilla.dev/max-deletions: '1'}}"

func TestApproveNeedsAFlagWithoutATerminal(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b", "c", "d", "e"}, allowOneDeletion)
	assert.Contains(t, w.flotilla(1, "approve", "fleet", "--yes"), "holds no deletion")

	w.push(files{"apps/a": removed, "apps/b": removed})
	digest := w.awaitHeldDigest(2)
	for _, answer := range []string{"n", "y"} {
		output := w.pipeTo(answer, "approve", "fleet")
		assert.Equal(t, 1, output.ExitCode)
		assert.Regexp(t, w.expand(`\nApplication +$PLANE/a +it is no longer generated\nApplication +$PLANE/b `), output.Stdout)
		assert.Contains(t, output.Stderr, "pass --yes, or --digest "+digest)
	}
	assert.Contains(t, w.flotilla(1, "approve", "fleet", "--digest", "0123"), digest+`, and not "0123"`)
	w.flotilla(1, "approve", "fleet", "--yes", "--digest", "")
	w.plane.refreshSet()
	w.plane.uid("applications/a")

	w.flotilla(0, "approve", "fleet", "--digest", digest)
	w.plane.awaitGone("applications/a", "applications/b")
	assert.Contains(t, w.flotilla(1, "approve", "fleet", "--digest", digest), "holds no deletion")

	w.push(files{"apps/c": removed, "apps/d": removed})
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "c, d")
	w.flotilla(0, "approve", "fleet", "--yes")
	w.plane.awaitGone("applications/c", "applications/d")
}

func TestApproveOnATerminalCoversOnlyTheListThatItShowed(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b", "c", "d"}, allowOneDeletion)
	w.push(files{"apps/a": removed, "apps/b": removed})
	shown := w.awaitHeldDigest(2)
	declined := w.askOnTerminal("approve", "fleet")("n")
	assert.Equal(t, 1, declined.ExitCode, declined.Stdout)

	answer := w.askOnTerminal("approve", "fleet")
	w.push(files{"apps/c": removed})
	longer := w.awaitHeldDigest(3)
	outdated := answer("y")
	assert.Equal(t, 1, outdated.ExitCode)
	assert.Contains(t, outdated.Stdout, fmt.Sprintf("%s, and not %q", longer, shown))

	answer = w.askOnTerminal("approve", "fleet")
	w.push(folders("a", "b", "c"))
	w.plane.awaitField("applicationsets/fleet", `.metadata.annotations.flotilla\.dev/held-deletion`, "")
	lifted := answer("y")
	assert.Equal(t, 1, lifted.ExitCode)
	assert.Contains(t, lifted.Stdout, "holds no deletion")
	assert.Empty(t, w.plane.field("applicationsets/fleet", approvalField))

	w.push(files{"apps/a": removed, "apps/b": removed})
	w.awaitHeldDigest(2)
	approved := w.askOnTerminal("approve", "fleet")("y")
	assert.Zero(t, approved.ExitCode, approved.Stdout)
	w.plane.awaitGone("applications/a", "applications/b")
	w.plane.uid("applications/c")
}

// storeLongHold gives the app a a hold that is too long for a sentence, and is stored compressed. It returns the names in it.
func (w *world) storeLongHold(unlisted int) []string {
	hold := &guard.HeldDeletion{Digest: "0123456789abcdef", Cause: "they are many"}
	var names []string
	for i := range 500 {
		item := guard.Item{Kind: v1alpha1.KindApplication, Namespace: "team", Name: fmt.Sprintf("child-%03d", i), Reason: "it has left git"}
		hold.Items = append(hold.Items, item)
		names = append(names, "team/"+item.Name)
	}
	hold.Count = len(hold.Items) + unlisted
	var metadata metav1.ObjectMeta
	guard.StoreHold(&metadata, hold)
	w.plane.apply(application("a", "metadata: {annotations: "+w.inline(metadata.Annotations)+"}"))
	return names
}

func TestApproveShowsALongListWhole(t *testing.T) {
	w := newIdleWorld(t)
	names := w.storeLongHold(3)
	assert.NoError(t, says(w.flotilla(1, "approve", "a"), append(names, "3 more would go that are not listed", "503 in all")))
	assert.Empty(t, w.plane.field("applications/a", approvalField))
}

func TestAppDeleteNeedsYesWithoutATerminal(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.apply(application("a"))
	for _, answer := range []string{"n", "y"} {
		output := w.pipeTo(answer, "app", "delete", "a")
		assert.Equal(t, 1, output.ExitCode)
		assert.Contains(t, output.Stderr, "pass --yes")
	}
	assert.Equal(t, 1, w.askOnTerminal("app", "delete", "a")("").ExitCode)
	w.plane.uid("applications/a")
	assert.Empty(t, w.app("a").Finalizers)

	assert.Zero(t, w.askOnTerminal("app", "delete", "a", "--cascade=false")("y").ExitCode)
	w.plane.awaitGone("applications/a")
}

func TestCheckReportsAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"same", "changed", "gone"})
	w.kill()
	w.commit(files{
		"apps/changed/config.yaml": configMap("changed", "2"),
		"apps/gone":                removed,
		"apps/new/c.yaml":          configMap("new", "1"),
		"plugged/x.yaml":           "",
	})
	w.plane.apply(application("plugged", "spec: {source: {plugin: {name: sops}}}"))
	audit := w.audit()
	output := w.runAs(w.installation.User.Kubeconfig, "check")
	assert.Equal(t, 1, output.ExitCode, output.Stderr)
	require.NoError(t, says(output.Stdout, []string{"plugin", w.expand("ConfigMap $NS/changed changed"), "/new added", "/gone deleted"}))
	// The report also lists the apps of other tests, as ignored.
	assert.NotRegexp(t, w.expand(`\b($PLANE|$NS)/same`), output.Stdout)
	assert.NotEmpty(t, audit.Requests())
	assert.Empty(t, slices.DeleteFunc(slices.Clone(audit.Requests()), func(r localcluster.Request) bool { return !r.IsWrite() }))
}

func TestDiffAndCheckShowAllThatAPruneTakes(t *testing.T) {
	w := newWorld(t)
	content := folders("a", "b", "c")
	content["root/set.yaml"] = folderSet("metadata: {namespace: $PLANE}")
	content["root/keep.yaml"] = configMap("keep", "1")
	w.deploy("root", content)
	for _, name := range []string{"a", "b", "c"} {
		w.app(name, synced)
	}
	w.flotilla(0, "app", "pause", "c")
	w.kill()
	w.commit(files{"root/set.yaml": removed})

	for _, command := range [][]string{{"app", "diff", "root"}, {"check"}} {
		shown := w.runAs(w.cluster.Kubeconfig, command...).Stdout
		assert.Contains(t, shown, w.expand("ApplicationSet $PLANE/fleet held: no child would be left"))
		assert.Contains(t, shown, w.expand("Application $PLANE/a held: it goes with"))
		assert.Contains(t, shown, w.expand("Application $PLANE/b held: it goes with"))
		assert.NotContains(t, shown, w.expand("$PLANE/c "))
	}
}

func TestAppDiffKnowsWhoLivesInANamespace(t *testing.T) {
	w := newWorld(t)
	w.deploy("owner", files{"owner/ns.yaml": namespace("$NS-shared"), "owner/c.yaml": configMap("c", "1")})
	w.deploy("guest", files{"guest/c.yaml": configMap("c", "1", "metadata: {namespace: $NS-shared}")})
	w.kill()
	w.commit(files{"owner/ns.yaml": removed})
	assert.Contains(t, w.flotilla(0, "app", "diff", "owner"), w.expand("$NS-shared held: it holds objects of Application $PLANE/guest"))
}

func TestInstallGivesTheControllerItsRights(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.namespace = fmt.Sprint(w.namespace, "-installed")
	w.flotilla(0, "install", "--apply", "--skip-argo-crds", "--image", "registry.example.com/flotilla:v1")
	pod := ".spec.template.spec"
	assert.Equal(t, "registry.example.com/flotilla:v1", w.plane.field("deployments/flotilla", pod+".containers[0].image"))
	assert.Equal(t, "true", w.plane.field("deployments/flotilla", pod+".securityContext.runAsNonRoot"))
	assert.Equal(t, "true", w.plane.field("deployments/flotilla", pod+".containers[0].securityContext.readOnlyRootFilesystem"))
	account := "system:serviceaccount:" + w.plane.namespace + ":" + w.plane.field("deployments/flotilla", pod+".serviceAccountName")
	w.installation.Namespace = w.plane.namespace
	w.installation.User = w.cluster.AddUser(t, account)
	w.configure(nil)
	w.start("--leader-elect")
	w.launch([]string{"a"})
	assert.Equal(t, "1", w.value("a"))
}

func TestUpgradeKeepsFlagsAndUninstallKeepsWorkloads(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.namespace = fmt.Sprint(w.namespace, "-upgraded")
	args := func() string {
		return w.plane.field("deployments/flotilla", ".spec.template.spec.containers[0].args[*]")
	}
	install := func(flags ...string) {
		w.flotilla(0, append([]string{"install", "--apply", "--skip-argo-crds"}, flags...)...)
	}
	install("--application-namespaces", w.namespace+"-old")
	w.cluster.Kubectl(t, "", "patch", "deployment", "flotilla", "-n", w.plane.namespace, "--type=json",
		"-p", `[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--log-level=debug"}]`)
	w.plane.edit("deployments/flotilla", "spec: {replicas: 2}")
	before := args()
	install("--image", "registry.example.com/flotilla:v2")
	assert.Equal(t, "2", w.plane.field("deployments/flotilla", ".spec.replicas"))
	assert.Equal(t, before, args())
	install("--application-namespaces", w.namespace)
	assert.Equal(t, "registry.example.com/flotilla:v2", w.plane.field("deployments/flotilla", ".spec.template.spec.containers[0].image"))
	assert.Equal(t, strings.Replace(before, "-old", "", 1), args())

	w.installation.Namespace = w.plane.namespace
	w.installation.User = w.cluster.AddUser(t, "system:serviceaccount:"+w.plane.namespace+":flotilla")
	w.configure(nil)
	w.start("--application-namespaces", w.namespace)
	w.launch([]string{"a"})
	const claim = `.metadata.labels.argocd\.argoproj\.io/managed-by-cluster-argocd`
	w.awaitField("namespaces/"+w.namespace, claim, w.plane.namespace)
	uid := w.uid("configmaps/a")

	// No kubelet runs here, so the test stops the controller as the deletion of its pod would.
	w.kill()
	assert.Regexp(t, `(?s)delete +Deployment.*finalizers of +Application .*/a\n.*claim on.*--yes`, w.flotilla(1, "uninstall"))
	w.plane.uid("deployments/flotilla")
	w.flotilla(0, "uninstall", "--yes")
	assert.Nil(t, w.plane.get("deployments/flotilla"))
	assert.Empty(t, w.field("namespaces/"+w.namespace, claim))
	assert.Nil(t, w.get("rolebindings/flotilla-"+w.plane.namespace))

	w.plane.delete("applicationsets/fleet")
	w.plane.awaitGone("applicationsets/fleet", "applications/a")
	assert.Equal(t, uid, w.uid("configmaps/a"))
	assert.Contains(t, w.flotilla(1, "uninstall", "--yes"), "nothing of Flotilla")
}

func TestDiffAndCheckAwaitNoAppOfApps(t *testing.T) {
	w := newWorld(t)
	w.commit(threeConfigMaps)
	w.deploy("root", files{"root/a.yaml": application("a", manual)}, inPlane)
	w.app("a", outOfSync)
	w.sync("a", "{}")
	w.push(files{"a/x.yaml": removed})

	assert.Regexp(t, `ConfigMap \S+/x deleted`, w.flotilla(0, "app", "diff", "a"))
	assert.Regexp(t, `ConfigMap \S+/x deleted`, w.flotilla(0, "check"))
}
