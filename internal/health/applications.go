package health

import (
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

// application trusts a child's own health only once that describes its current spec.
func application(f fields) Status {
	for _, condition := range f.list("status.conditions") {
		if strings.HasSuffix(condition.text("type"), "Error") {
			return degraded(condition.text("message"))
		}
	}
	if !f.has("status.health.status") || !comparedToSpec(f) {
		return unobserved
	}

	automated := f.has("spec.syncPolicy.automated") && f.get("spec.syncPolicy.automated.enabled") != false
	own := v1alpha1.HealthStatusCode(f.text("status.health.status"))
	aboutToSync := f.has("operation") || (automated && own == v1alpha1.HealthMissing)
	if aboutToSync && own != v1alpha1.HealthDegraded {
		return progressing("waiting for the Application to sync")
	}
	return Status{Status: own}
}

func comparedToSpec(f fields) bool {
	source := "source"
	if len(f.list("spec.sources")) > 0 {
		source = "sources"
	}
	return diff.Equivalent(f.get("spec."+source), f.get("status.sync.comparedTo."+source)) &&
		diff.Equivalent(f.get("spec.destination"), f.get("status.sync.comparedTo.destination"))
}

// OfChild is how a child's health counts in its parent's: one that has yet to be deployed is on its way.
func OfChild(code v1alpha1.HealthStatusCode) v1alpha1.HealthStatusCode {
	if code == "" || code == v1alpha1.HealthMissing || code == v1alpha1.HealthUnknown {
		return v1alpha1.HealthProgressing
	}
	return code
}

func appsSource(f fields) Status {
	if f.statusIsStale() {
		return unobserved
	}
	own := v1alpha1.HealthStatusCode(f.text("status.health.status"))
	return Status{Status: OfChild(own), Message: f.text("status.health.message")}
}

// applicationSet is as healthy as the set itself and the worst of its children.
func applicationSet(f fields) Status {
	own := v1alpha1.HealthStatusCode(f.text("status.health.status"))
	if own == "" || own == v1alpha1.HealthUnknown {
		return unobserved
	}
	if own != v1alpha1.HealthHealthy {
		return Status{Status: own, Message: f.text("status.health.message")}
	}

	worst := healthy
	for _, app := range f.list("status.resources") {
		code := OfChild(v1alpha1.HealthStatusCode(app.text("health.status")))
		if Worse(worst.Status, code) != worst.Status {
			worst = Status{Status: code, Message: "Application " + app.text("name") + " is " + string(code)}
		}
	}
	return worst
}
