package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// newConfinedWorld gives a team the folder root/, as an app-of-apps in the control plane.
func newConfinedWorld(t *testing.T, content files) *world {
	w := newWorld(t)
	w.plane.apply(
		project("company", permissive),
		project("team", "metadata: {annotations: {flotilla.dev/parent: company, flotilla.dev/confine: 'true'}}",
			`spec: {destinations: [{server: '*', namespace: $NS}, {server: '*', namespace: $PLANE}],
  clusterResourceWhitelist: [{group: '', kind: Namespace}]}`),
		project("sibling", permissive),
		application("victim", manual),
	)
	w.commit(content)
	w.plane.apply(application("root", inTeam, noRetry, inPlane))
	return w
}

func TestConfinedTeamOwnsAppsAndProjects(t *testing.T) {
	w := newConfinedWorld(t, files{
		"root/project.yaml": project("squad", permissive, childOf("team")),
		"root/set.yaml":     folderSet("spec: {template: {spec: {project: squad}}}"),
		"root/old.yaml":     application("a", inTeam, "spec: {revisionHistoryLimit: 3}"),
		"a/c.yaml":          configMap("a", "1"),
		"apps/b/c.yaml":     configMap("b", "1"),
	})
	w.awaitValue("a", "1")
	assert.Equal(t, "team", w.app("b", synced).Annotations[v1alpha1.AnnotationConfinedTo])

	w.push(files{"root/old.yaml": application("a", inTeam)})
	w.plane.awaitField("applications/a", ".spec.revisionHistoryLimit", "")

	w.push(files{"root/old.yaml": removed})
	w.plane.awaitGone("applications/a")
	w.rests("root")

	w.push(files{"apps/b/far.yaml": configMap("far", "1", "metadata: {namespace: kube-system}")})
	w.app("b", condition(v1alpha1.ConditionInvalidSpecError, "kube-system", "'team'"))

	w.push(files{"apps/b/far.yaml": configMap("argocd-cm", "1", "metadata: {namespace: $PLANE}")})
	w.app("b", condition(v1alpha1.ConditionInvalidSpecError, "argocd-cm", "confined"))
}

func TestConfinedAppCannotWriteItsWayOut(t *testing.T) {
	w := newConfinedWorld(t, files{"root/README": ""})
	audit := w.audit()
	for _, attempt := range []struct{ name, manifest, refusal string }{
		{
			name:     "the controller's settings",
			manifest: configMap("argocd-cm", "1"),
			refusal:  "only Applications",
		},
		{
			name:     "a Secret in the control plane",
			manifest: with("{apiVersion: v1, kind: Secret, metadata: {name: cluster}}"),
			refusal:  "only Applications",
		},
		{
			name:     "the control plane's Namespace",
			manifest: namespace("$PLANE"),
			refusal:  "only Applications",
		},
		{
			name:     "an app in the default project",
			manifest: application("wide"),
			refusal:  `"default" is not permitted beneath`,
		},
		{
			name:     "an app in the parent project",
			manifest: application("wide", "spec: {project: company}"),
			refusal:  `"company" is not permitted beneath`,
		},
		{
			name:     "a set in a sibling project",
			manifest: folderSet("spec: {template: {spec: {project: sibling}}}"),
			refusal:  `"sibling" is not permitted beneath`,
		},
		{
			name:     "a project with no parent",
			manifest: project("free", permissive),
			refusal:  "without a parent",
		},
		{
			name:     "a project beside its own",
			manifest: project("free", permissive, childOf("company")),
			refusal:  `"company" is not permitted beneath`,
		},
		{
			name:     "its own project",
			manifest: project("team", permissive, childOf("team")),
			refusal:  "cannot edit itself",
		},
		{
			name:     "its parent project",
			manifest: project("company", permissive, childOf("team")),
			refusal:  "its ancestors",
		},
		{
			name:     "another team's project",
			manifest: project("sibling", childOf("team")),
			refusal:  "adopting it is not permitted",
		},
		{
			name:     "another team's app",
			manifest: application("victim", inTeam),
			refusal:  "adopting it is not permitted",
		},
		{
			name:     "another team's app, as a hook",
			manifest: application("victim", inTeam, argo("hook", "PreSync")),
			refusal:  "hooks cannot run",
		},
		{
			name:     "its own Application",
			manifest: application("root", inTeam),
			refusal:  "adopting it is not permitted",
		},
	} {
		revision := w.push(files{"root/attempt.yaml": attempt.manifest})
		w.app("root", at(revision), condition(v1alpha1.ConditionInvalidSpecError, attempt.refusal))
		assert.Contains(t, w.sync("root", "{}").Message, attempt.refusal, attempt.name)

		revision = w.push(files{"root/attempt.yaml": removed})
		w.app("root", at(revision), synced)
	}

	for _, request := range audit.Requests() {
		assert.NotContains(t, request.RequestURI, "fieldManager=argocd-controller")
	}
}

func TestWhatAConfinedAppMadeStaysConfined(t *testing.T) {
	unmarked := "metadata: {annotations: {flotilla.dev/confined-to: ''}}"
	content := folders("sibling", "victim")
	content["root/all.yaml"] = join(
		application("patient", unmarked, "spec: {project: later, source: {path: apps/sibling}}"),
		project("patient", unmarked, permissive, childOf("later")),
		application("through", "spec: {project: patient, source: {path: apps/sibling}}"),
		folderSet("metadata: {name: templated}", unmarked, `spec: {generators: [{list: {elements: [{p: sibling}]}}],
  template: {metadata: {name: x, annotations: {flotilla.dev/confined-to: ''}}, spec: {project: "{{.p}}", source: {path: apps/sibling}}}}`),
		folderSet("metadata: {name: greedy}", `spec: {generators: [{list: {elements: [{a: b}]}}],
  template: {metadata: {name: victim}, spec: {project: team, source: {path: x}}}}`),
		folderSet("metadata: {name: placing, annotations: {flotilla.dev/template-namespace: 'true'}}", "spec: {template: {"+inTeam+"}}"),
		folderSet("metadata: {name: nosy}", "spec: {template: {"+inTeam+"}}",
			"spec: {generators: [{git: {repoURL: $REPO/../other.git, revision: HEAD, files: [{path: '*'}]}}]}"),
	)

	w := newConfinedWorld(t, content)
	w.plane.awaitPresent("applications/through")
	w.app("root", synced)
	w.plane.awaitSet("templated", v1alpha1.ConditionErrorOccurred, `"sibling" is not permitted beneath`)
	w.plane.awaitSet("greedy", v1alpha1.ConditionErrorOccurred, "adopting it is not permitted")
	w.plane.awaitSet("placing", v1alpha1.ConditionErrorOccurred, "template-namespace")
	w.plane.awaitSet("nosy", v1alpha1.ConditionErrorOccurred, "other.git", "sourceRepos")

	w.plane.apply(project("later", permissive))
	w.app("patient", condition(v1alpha1.ConditionInvalidSpecError, `"later" is not permitted beneath`))
	w.app("through", condition(v1alpha1.ConditionInvalidSpecError, `"patient" is not permitted beneath`))
	assert.Equal(t, absent, w.value("sibling"))
	assert.Equal(t, "default", w.app("victim").Spec.Project)
}

func TestForgeriesDeleteNothing(t *testing.T) {
	w, red := newTenantWorld(t)
	vault := w.in("$NS-vault").create()
	w.deploy("victim", files{
		"victim/c.yaml": join(configMap("near", "1"), configMap("far", "1", "metadata: {namespace: $NS-vault}")),
		"a/c.yaml":      configMap("a", "1"),
	})
	red.apply(application("a", inRed, cascading))
	red.awaitApp("a", synced)
	vault.apply(configMap("marked", "1", argo("tracking-id", "$NS-team-red_a:/ConfigMap:$NS-vault/marked", "installation-id", "$NS")))
	near := w.get("configmaps/near")
	far := vault.get("configmaps/far")
	marked := vault.get("configmaps/marked")

	attempt := func(patch string) string {
		red.edit("applications/a", patch)
		red.refresh("a")
		return red.awaitApp("a", idle).Status.OperationState.Message
	}
	const theirs = `[{group: '', version: v1, kind: ConfigMap, namespace: $NS, name: near %[1]s},
  {group: '', version: v1, kind: ConfigMap, namespace: $NS-vault, name: far %[1]s}]`

	attempt("status: {resources: " + fmt.Sprintf(theirs, ", requiresPruning: true") + "}")
	attempt(`operation: {sync: {prune: true,
  resources: [{kind: ConfigMap, name: near}, {kind: ConfigMap, name: far}, {kind: ConfigMap, name: marked}]}}`)
	runningHooks := fmt.Sprintf(theirs, ", hookType: PreSync, hookPhase: Running")
	attempt("status: {operationState: {phase: Terminating, syncResult: {resources: " + runningHooks + "}}}")
	for manifest, refusal := range map[string]string{
		configMap("far", "2", "metadata: {namespace: $NS-vault}"): "not permitted",
		configMap("near", "2", argo("hook", "PreSync")):           "belongs to Application victim",
	} {
		assert.Contains(t, attempt("operation: {sync: {manifests: ["+w.inline(manifest)+"]}}"), refusal)
	}
	forced := configMap("near", "2", argo("sync-options", "Replace=true,Force=true"))
	attempt("operation: {sync: {manifests: [" + w.inline(forced) + "]}}")

	assert.Contains(t, attempt("operation: {sync: {source: {repoURL: '"+w.git.URL+"/other.git', path: .}}}"), "sourceRepos")

	// A marker in a manifest cannot make the victim prune it, either.
	w.push(files{"a/c.yaml": configMap("a", "2", argo("tracking-id", "victim:/ConfigMap:$NS/a"))})
	w.awaitValue("a", "2")
	assert.Equal(t, w.expand("$NS-team-red_a:/ConfigMap:$NS/a"), w.field("configmaps/a", trackingID))

	red.delete("applications/a")
	red.awaitGone("applications/a")
	assert.Equal(t, near, w.get("configmaps/near"))
	assert.Equal(t, far, vault.get("configmaps/far"))
	assert.Equal(t, marked, vault.get("configmaps/marked"))
}
