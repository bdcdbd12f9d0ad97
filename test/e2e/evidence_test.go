package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

func proposed(want bool) appCheck {
	return func(app *v1alpha1.Application) error {
		if err := expect(app.Annotations[flotilla.AnnotationProposed] != "", want); err != nil {
			return err
		}
		return expect(app.Spec.Automated() == nil, want)
	}
}

// storeChart has one ConfigMap, which is named after the release and holds the value size.
func storeChart() files {
	return files{
		"charts/store/Chart.yaml":       chartYAML,
		"charts/store/values.yaml":      "size: small",
		"charts/store/big.yaml":         "size: big",
		"charts/store/templates/c.yaml": configMap("{{.Release.Name}}", "{{.Values.size}}"),
	}
}

func TestSourceFollowsTheOwnersChartOfApplications(t *testing.T) {
	w := newWorld(t)
	w.commit(storeChart())
	w.commit(files{
		"charts/unused/c.yaml": configMap("unused", "1"),
		"argocd/Chart.yaml":    chartYAML,
		"argocd/values.yaml":   "file: big.yaml",
		"argocd/templates/a.yaml": application("live",
			"spec: {source: {path: charts/store, helm: {valueFiles: ['{{.Values.file}}']}}, destination: {namespace: $NS-shop}}"),
	})
	w.plane.apply(appsSource())
	shop := w.in("$NS-shop")
	shop.awaitValue("live", "big")
	w.app("argocd", proposed(true))
	assert.Nil(t, w.plane.get("applications/unused"))
	uid := shop.uid("configmaps/live")

	scans := w.metric("flotilla_generations_total")
	w.push(files{"charts/store/big.yaml": "size: huge"})
	shop.awaitValue("live", "huge")
	assert.Equal(t, scans, w.metric("flotilla_generations_total"), "that commit changed no evidence and no folder")

	w.push(files{"argocd/values.yaml": "file: values.yaml"})
	shop.awaitValue("live", "small")

	w.push(files{"argocd/values.yaml": "\t: ["})
	w.await(func() error {
		return says(w.plane.field("appssources/shop", ".status.warnings"), []string{"argocd/Chart.yaml"})
	})
	w.app("unused", proposed(true))

	w.kill()
	w.commit(files{"argocd": removed, "charts/unused": removed, "charts/store/values.yaml": "size: last"})
	w.start()
	shop.awaitValue("live", "last")
	w.plane.awaitGone("applications/argocd", "applications/unused")
	assert.Equal(t, uid, shop.uid("configmaps/live"))
}

func TestProposedAppIsDeployedOnceItIsAccepted(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"web/aws/c.yaml":       configMap("web", "aws"),
		"web/gcp/c.yaml":       configMap("web", "gcp"),
		"apps/_by-sync/c.yaml": configMap("by-sync", "1"),
		"apps/plain/c.yaml":    configMap("plain", "1"),
		"apps/template/c.yaml": configMap("by-include", "1"),
	})
	w.plane.apply(appsSource())
	w.awaitValue("plain", "1")
	w.app("by-sync", proposed(true), outOfSync, condition(v1alpha1.ConditionSyncBlocked, "it is proposed, because", "scaffold"))
	w.plane.awaitField("appssources/shop", ".status.health.status", "Healthy")
	w.plane.awaitField("appssources/shop", ".status.proposed", "4")

	w.sync("by-sync", "{dryRun: true}")
	w.push(files{"web/gcp/.argocd-app": ""})
	w.awaitValue("web", "gcp")
	w.app("web-aws", proposed(true))
	w.app("by-sync", proposed(true))
	assert.Equal(t, absent, w.value("by-sync"))

	w.plane.edit("appssources/shop", "spec: {include: [web, apps, apps/template]}")
	w.awaitValue("by-include", "1")

	w.sync("by-sync", "{}")
	w.app("by-sync", proposed(false), noConditions)
	w.restart()
	w.push(files{"apps/_by-sync/c.yaml": configMap("by-sync", "2"), "web/gcp/.argocd-app": removed, "web/gcp/c.yaml": configMap("web", "2")})
	w.awaitValue("by-sync", "2")
	w.awaitValue("web", "2")
}

func TestIncludeThatAcceptsAnAppDeletesNoOtherUnasked(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"plain/c.yaml": configMap("plain", "1"), "template/c.yaml": configMap("template", "1")})
	w.plane.apply(appsSource())
	w.awaitValue("plain", "1")
	w.app("template", proposed(true))

	w.plane.edit("appssources/shop", "spec: {include: [template]}")
	w.awaitValue("template", "1")
	w.restart()
	w.push(files{"template/c.yaml": configMap("template", "2"), "template/more.yaml": configMap("more", "1")})
	w.awaitValue("more", "1")
	assert.Contains(t, w.awaitHold("appssources/shop", 1).Cause, `add "**"`)

	w.plane.edit("appssources/shop", `spec: {include: ["**", template]}`)
	w.push(files{"plain/c.yaml": configMap("plain", "2")})
	w.awaitValue("plain", "2")
}

func TestWhatAnEarlierReleaseDiscoveredStaysAsItIs(t *testing.T) {
	w := newIdleWorld(t)
	current := w.installation
	w.installFormatVersion1()
	w.start()
	w.commit(storeChart())
	w.commit(files{
		"charts/_template/c.yaml": configMap("template", "1"),
		"argocd/a.yaml":           application("live", "spec: {source: {path: charts/store}, destination: {namespace: $NS-shop}}"),
	})
	w.plane.apply(appsSource("spec: {exclude: [argocd]}"))
	before := []v1alpha1.ApplicationSpec{w.app("store", synced).Spec, w.app("template", synced).Spec}

	w.kill()
	w.installation = current
	audit := w.audit()
	w.start()
	w.await(func() error {
		return says(w.plane.field("appssources/shop", ".status.warnings"), []string{"store keeps", "argocd/a.yaml", "template stays deployed"})
	})
	assert.Equal(t, before, []v1alpha1.ApplicationSpec{w.settle("store").Spec, w.settle("template").Spec})
	assert.Empty(t, writes(audit))
}

func TestEditOfAnApplicationFileReachesItsApp(t *testing.T) {
	w := newWorld(t)
	content := storeChart()
	content["charts/store/argoapp.yaml"] = application("given", "spec: {source: {path: charts/store}}")
	w.commit(content)
	w.plane.apply(appsSource())
	w.awaitValue("given", "small")

	w.push(files{"charts/store/argoapp.yaml": application("given", "spec: {source: {path: charts/store, helm: {valueFiles: [big.yaml]}}}")})
	w.awaitValue("given", "big")
}
