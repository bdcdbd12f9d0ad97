package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	childrenInTeam = "spec: {template: {spec: {project: team}}}"
	alwaysDenied   = "spec: {syncWindows: [{kind: deny, schedule: '* * * * *', duration: 1h, applications: ['*']}]}"
)

func TestFreezeStopsAllAutomationUntilTheThaw(t *testing.T) {
	w := newWorld(t)
	w.plane.apply(project("prod"), project("team", "metadata: {annotations: {flotilla.dev/parent: prod}}"))
	w.launch([]string{"changed", "drifts", "goes"}, childrenInTeam)
	assert.Contains(t, w.flotilla(1, "freeze", "prod", "tema", "--reason", "outage"), "there is no AppProject")
	assert.Contains(t, w.flotilla(1, "freeze", "prod"), "--reason")
	assert.Empty(t, w.plane.get("appprojects/prod").GetAnnotations()[v1alpha1.AnnotationFreeze])

	w.flotilla(0, "freeze", "prod", "--reason", "outage")
	w.restart()
	audit := w.audit()
	w.edit("configmaps/drifts", "data: {value: by-hand}")
	w.push(files{"apps/changed/config.yaml": configMap("changed", "2"), "apps/goes": removed, "apps/new/c.yaml": configMap("new", "1")})
	for _, name := range []string{"changed", "drifts", "new"} {
		w.app(name, condition(v1alpha1.ConditionSyncBlocked, `project "prod" is frozen by `, "outage"))
	}
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "goes", "frozen")
	assert.Contains(t, w.flotilla(0, "app", "list", "-o", "wide"), "outage")
	assert.Contains(t, w.flotilla(1, "app", "sync", "changed"), "refused, because")
	assert.Contains(t, w.flotilla(0, "thaw", "team"), "stays frozen")
	assert.Empty(t, writes(audit))

	w.flotilla(0, "app", "sync", "new", "--yes")
	assert.Equal(t, "1", w.value("new"))

	shown := w.flotilla(0, "thaw", "--all")
	assert.Regexp(t, `(?s)/changed +Application +it is synced to.*/drifts.*/fleet .*deleting goes.*"prod" is thawed`, shown)
	w.awaitValue("changed", "2")
	w.awaitValue("drifts", "1")
	w.awaitGone("configmaps/goes")
}

func TestFreezeEndsByItself(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"changed", "goes"})
	w.flotilla(0, "freeze", "--all", "--reason", "a short one", "--for", "4s")
	w.push(files{"apps/changed/config.yaml": configMap("changed", "2"), "apps/goes": removed})
	w.awaitValue("changed", "2")
	w.awaitGone("configmaps/goes")
}

func TestRefusedSyncLeavesNothingToFireLater(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"plain/c.yaml": configMap("plain", "1"), "template/c.yaml": configMap("template", "1")})
	w.plane.apply(appsSource())
	w.app("plain", synced)
	w.push(files{"plain/c.yaml": configMap("plain", "2")})
	w.awaitValue("plain", "2")
	w.app("plain", synced)

	w.flotilla(0, "freeze", "default", "--reason", "outage")
	w.restart()
	assert.Contains(t, w.flotilla(1, "app", "rollback", "plain"), "refused")
	assert.Contains(t, w.flotilla(1, "app", "sync", "template"), "refused")
	w.flotilla(0, "thaw", "default")
	w.push(files{"plain/c.yaml": configMap("plain", "3"), "more/c.yaml": configMap("more", "1")})
	w.awaitValue("plain", "3")
	w.awaitValue("more", "1")
	w.settle("template")
	w.app("template", proposed(true))
	assert.Equal(t, absent, w.value("template"))
}

func TestDenyWindowHoldsDeletions(t *testing.T) {
	w := newWorld(t)
	w.plane.apply(project("team"))
	w.launch([]string{"stays", "goes"}, childrenInTeam)
	const inPlane = "metadata: {namespace: $PLANE, finalizers: [resources-finalizer.argocd.argoproj.io]}"
	w.deploy("root", files{
		"root/c.yaml":     configMap("root", "1"),
		"root/child.yaml": application("child", inTeam, inPlane),
		"child/c.yaml":    configMap("child", "1"),
	})
	w.awaitValue("child", "1")

	w.plane.apply(project("team", alwaysDenied))
	w.restart()
	w.push(files{"apps/goes": removed, "root/child.yaml": removed})
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "goes", "deny window")
	w.app("child", condition(v1alpha1.ConditionDeletionHeld, "deny window"), health(v1alpha1.HealthProgressing))
	assert.Equal(t, "1 1", w.value("goes")+" "+w.value("child"))

	w.plane.edit("appprojects/team", "spec: {syncWindows: null}")
	w.awaitGone("configmaps/goes", "configmaps/child")
}
