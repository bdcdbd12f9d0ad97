package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	servedBy   = `.metadata.labels.argocd\.argoproj\.io/managed-by-cluster-argocd`
	ownRole    = "roles/flotilla-$PLANE"
	ownBinding = "rolebindings/flotilla-$PLANE"
)

// newTenantWorld serves the namespaces $NS-team-*. The project red admits apps from $NS-team-red, which it gives.
func newTenantWorld(t *testing.T) (w *world, red place) {
	w = newIdleWorld(t)
	w.start("--application-namespaces", w.expand("$NS-team-*"))
	return w, w.team("red")
}

func (w *world) team(name string) place {
	w.plane.apply(project(name, "spec: {sourceNamespaces: [$NS-team-"+name+"]}"))
	return w.in("$NS-team-" + name).create()
}

const inRed = "spec: {project: red}"

func TestAppsOfOneNameInTwoNamespaces(t *testing.T) {
	w, red := newTenantWorld(t)
	blue := w.team("blue")
	name := strings.Repeat("long-", 40) + "name"
	w.commit(files{"red/c.yaml": configMap("red", "1"), "blue/c.yaml": configMap("blue", "1")})
	red.apply(application(name, cascading, "spec: {project: red, source: {path: red}}"))
	blue.apply(application(name, cascading, "spec: {project: blue, source: {path: blue}}"))
	red.awaitApp(name, synced)
	assert.Len(t, blue.awaitApp(name, synced).Status.Resources, 1)
	assert.Equal(t, w.expand("$NS-team-red_"+name+":/ConfigMap:$NS/red"), w.field("configmaps/red", trackingID))

	kept := w.uid("configmaps/blue")
	red.delete("applications/" + name)
	w.awaitGone("configmaps/red")
	assert.Equal(t, kept, w.uid("configmaps/blue"))
}

func TestAppThatItsProjectDoesNotAdmit(t *testing.T) {
	w, red := newTenantWorld(t)
	unserved := w.in("$NS-unserved").create()
	w.commit(files{"a/c.yaml": configMap("a", "1")})
	unserved.apply(application("a"))
	red.apply(application("a"))
	red.awaitApp("a", condition(v1alpha1.ConditionInvalidSpecError, `"default"`, "sourceNamespaces"))
	assert.Equal(t, absent, w.value("a"))

	w.plane.edit("appprojects/default", "spec: {sourceNamespaces: ['/^$NS-(?!team-blue)/']}")
	red.awaitApp("a", synced)
	assert.Empty(t, unserved.awaitApp("a").Status)
}

func TestTenantsSetIsCheckedForEachChild(t *testing.T) {
	w, red := newTenantWorld(t)
	w.commit(folders("red", "default"))
	red.apply(folderSet(`spec: {template: {metadata: {namespace: $PLANE}, spec: {project: "{{.path.basename}}"}}}`))
	red.awaitApp("red", synced)
	red.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, `"default"`, "sourceNamespaces")
	assert.Nil(t, red.get("applications/default"))

	private := w.git.NewRepo("private")
	private.Commit(folders("secret-name"))
	for _, project := range []string{"red", "'{{ print `red` }}'"} {
		generator := "{git: {repoURL: '" + private.URL + "', revision: HEAD, directories: [{path: apps/*}]}}"
		red.apply(folderSet("metadata: {name: nosy}", "spec: {template: {spec: {project: "+project+"}}, generators: ["+generator+"]}"))
		message := red.awaitSet("nosy", v1alpha1.ConditionErrorOccurred, "private.git", "not permitted")
		assert.NotContains(t, message, "secret-name")
		red.delete("applicationsets/nosy")
		red.awaitGone("applicationsets/nosy")
	}

	red.apply(folderSet("metadata: {annotations: {flotilla.dev/template-namespace: 'true'}}", "spec: {template: {"+inRed+"}}"))
	red.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "template-namespace", "not permitted")
}

func TestSetPlacesChildrenWithTheirTeams(t *testing.T) {
	w, red := newTenantWorld(t)
	blue := w.team("blue")
	placing := folderSet("metadata: {annotations: {flotilla.dev/template-namespace: 'true'}}",
		`spec: {template: {metadata: {name: app, namespace: "$NS-team-{{.path.basename}}"}, spec: {project: "{{.path.basename}}"}}}`)
	w.commit(folders("red", "blue", "green"))
	w.plane.apply(placing, project("green"))
	assert.Equal(t, string(w.plane.uid("applicationsets/fleet")), red.awaitApp("app", synced).Labels[v1alpha1.LabelParentUID])
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "team-green", "not served")

	green := w.in("$NS-team-green").create()
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "team-green", "sourceNamespaces")

	w.team("green")
	green.awaitApp("app", synced)

	blue.edit("applications/app", "spec: {revisionHistoryLimit: 1}")
	blue.awaitField("applications/app", ".spec.revisionHistoryLimit", "")

	w.push(files{"apps/blue": removed})
	blue.awaitGone("applications/app")

	w.cluster.Kubectl(t, "", "delete", "applicationset", "fleet", "-n", w.plane.namespace, "--cascade=orphan")
	assert.Empty(t, red.awaitApp("app").Labels)

	w.plane.apply(placing)
	w.plane.awaitField("applicationsets/fleet", ".status.resourcesCount", "2")

	w.plane.delete("applicationsets/fleet")
	w.plane.awaitGone("applicationsets/fleet")
	assert.Equal(t, []string{absent, absent}, []string{w.value("red"), w.value("green")})
}

func TestClaimIsKeptAndGivenUp(t *testing.T) {
	w := newIdleWorld(t)
	// Without the right to deploy, only the Role lets it write in the team's namespace.
	w.delete("clusterrolebindings/flotilla-$PLANE")
	w.start("--generate-only", "--application-namespaces", w.expand("$NS-team-*"))
	red := w.team("red")
	w.commit(folders("a"))
	red.apply(folderSet("spec: {template: {" + inRed + "}}"))
	red.awaitPresent("applications/a")
	w.awaitField("namespaces/$NS-team-red", servedBy, "$PLANE")

	rules := red.field(ownRole, ".rules")
	red.edit(ownRole, "rules: []")
	red.awaitField(ownRole, ".rules", rules)
	red.edit(ownBinding, "subjects: [{kind: User, name: intruder}]")
	red.awaitField(ownBinding, ".subjects[*].name", "flotilla")
	red.delete(ownBinding)
	red.awaitPresent(ownBinding)

	released := func() {
		w.awaitField("namespaces/$NS-team-red", servedBy, "")
		red.awaitGone(ownRole, ownBinding)
		red.uid("applications/a")
	}
	for _, manager := range []string{"other", "$PLANE"} {
		w.edit("namespaces/$NS-team-red", "metadata: {labels: {argocd.argoproj.io/managed-by: "+manager+"}}")
		released()
		w.edit("namespaces/$NS-team-red", "metadata: {labels: {argocd.argoproj.io/managed-by: null}}")
		red.awaitPresent(ownBinding)
	}
	red.awaitEvent("$NS-team-red", "managed-by=other")

	for _, flags := range [][]string{{"--application-namespaces=nothing"}, nil} {
		w.kill()
		w.start(append(flags, "--generate-only")...)
		released()
		w.kill()
		w.start("--generate-only", "--application-namespaces", w.expand("$NS-team-*"))
		red.awaitPresent(ownBinding)
	}
}

func TestTwoInstancesNeverServeOneNamespace(t *testing.T) {
	first, _ := newTenantWorld(t)
	second := newWorldIn(t, cluster)
	second.start(first.flags...)
	for i := range 6 {
		team := first.in(fmt.Sprint("$NS-team-", i)).create()
		team.apply(application("a"))
		team.awaitApp("a", condition(v1alpha1.ConditionInvalidSpecError))

		winner, loser := first, second
		if team.field("namespaces/"+team.namespace, servedBy) != first.plane.namespace {
			winner, loser = second, first
		}
		team.awaitEvent(team.namespace, "The Flotilla in "+loser.plane.namespace+" does not serve")
		require.NotNil(t, team.get("rolebindings/flotilla-"+winner.plane.namespace))
		require.Nil(t, team.get("rolebindings/flotilla-"+loser.plane.namespace))
	}
}

func TestMalformedObjectsStopNoOther(t *testing.T) {
	w, red := newTenantWorld(t)
	w.commit(folders("a"))
	red.apply(folderSet("spec: {template: {" + inRed + "}}"))
	red.awaitApp("a", synced)

	// The schema takes these, and Go's types do not.
	red.edit("applicationsets/fleet", "spec: {strategy: {rollingSync: {steps: [{maxUpdate: 99999999999}]}}}")
	red.apply(application("huge", "spec: {source: {kustomize: {replicas: [{name: web, count: 99999999999}]}}}"))
	red.edit("applications/a", "status: {reconciledAt: '2026-01-01t00:00:00z'}")
	for _, value := range []string{"2", "3"} {
		for ref, field := range map[string]string{"applicationsets/fleet": "maxUpdate", "applications/huge": "count"} {
			w.await(func() error {
				return says(red.field(ref, ".status.conditions[*].message"), []string{"cannot be read", field})
			})
		}
		w.push(files{"apps/a/config.yaml": configMap("a", value)})
		w.awaitValue("a", value)
		w.restart()
	}
}
