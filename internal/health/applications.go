package health

import (
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

// RetryNotice starts the message of a sync that has failed and has retries left. Each parent quotes
// its child's message, so the notice tells a parent at any depth that the failure may yet pass.
const RetryNotice = "a sync failed, and is being retried: "

// IsRetrying reports whether a health is bad only because of a sync that has retries left.
func IsRetrying(status Status) bool { return strings.Contains(status.Message, RetryNotice) }

// IsWorse is Worse for whole statuses. A failure that is final is worse than one that is being retried.
func IsWorse(status, than Status) bool {
	if status.Status == than.Status {
		return IsRetrying(than) && !IsRetrying(status)
	}
	return Worse(than.Status, status.Status) != than.Status
}

// forWaves turns the health of a child that is being retried into Progressing. A wave
// fails on Degraded, and the parent would then give up while its child is still trying.
func forWaves(status Status) Status {
	if IsRetrying(status) {
		status.Status = v1alpha1.HealthProgressing
	}
	return status
}

// InAppOfApps is how the health of an Application, a set or a source counts in that of the app that deploys it.
// A child that nobody has synced yet does not count, as in Argo CD.
func InAppOfApps(status Status) Status {
	switch {
	case IsRetrying(status):
		return degraded(status.Message)
	case status.Status == "" || status.Status == v1alpha1.HealthMissing:
		return Status{}
	case ofChild(status.Status) == v1alpha1.HealthProgressing:
		// The message is left out, because each step of a rollout would cost the parent a write.
		return Status{Status: v1alpha1.HealthProgressing}
	}
	return status
}

// OfApplication is how a child counts in the health of its set or source. It has a message only if it is Degraded.
func OfApplication(app *v1alpha1.Application) Status {
	own := Status{Status: ofChild(app.Status.Health.Status)}
	if own.Status == v1alpha1.HealthDegraded {
		own.Message = app.Status.Health.Message
	}
	for _, condition := range app.Status.Conditions {
		if condition.IsError() {
			return degraded(condition.Message)
		}
	}
	return own
}

// application trusts a child's own health only once that describes its current spec.
func application(f fields) Status {
	for _, condition := range f.list("status.conditions") {
		conditionType := condition.text("type")
		// The parent may have just mended the spec, and its wave must not fail on what the old one did.
		isAboutSources := conditionType == v1alpha1.ConditionSyncError || conditionType == v1alpha1.ConditionComparisonError
		isOutdated := isAboutSources && f.has("status.sync.comparedTo") && !comparedToSpec(f)
		if strings.HasSuffix(conditionType, "Error") && !isOutdated {
			return forWaves(degraded(condition.text("message")))
		}
	}
	if !f.has("status.health.status") || !comparedToSpec(f) {
		return unobserved
	}

	automated := f.has("spec.syncPolicy.automated") && f.get("spec.syncPolicy.automated.enabled") != false
	own := v1alpha1.HealthStatusCode(f.text("status.health.status"))
	aboutToSync := f.has("operation") || (automated && own == v1alpha1.HealthMissing)
	if own == v1alpha1.HealthDegraded {
		return forWaves(degraded(f.text("status.health.message")))
	}
	if aboutToSync {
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

// ofChild is how a child's health counts in its parent's: one that has yet to be deployed is on its way.
func ofChild(code v1alpha1.HealthStatusCode) v1alpha1.HealthStatusCode {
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
	return forWaves(Status{Status: ofChild(own), Message: f.text("status.health.message")})
}

// applicationSet is as healthy as the set itself and the worst of its children.
func applicationSet(f fields) Status {
	own := v1alpha1.HealthStatusCode(f.text("status.health.status"))
	if own == "" || own == v1alpha1.HealthUnknown {
		return unobserved
	}
	if own != v1alpha1.HealthHealthy {
		return forWaves(Status{Status: own, Message: f.text("status.health.message")})
	}

	// Argo CD's controller leaves the children out of a set's own health.
	worst := healthy
	for _, app := range f.list("status.resources") {
		code := ofChild(v1alpha1.HealthStatusCode(app.text("health.status")))
		if Worse(worst.Status, code) != worst.Status {
			worst = Status{Status: code, Message: "Application " + app.text("name") + " is " + string(code)}
		}
	}
	return worst
}
