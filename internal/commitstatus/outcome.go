package commitstatus

import (
	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/health"
)

// Outcome is how far one app has come with what git says now. The zero value is an app that is on its way.
type Outcome struct {
	IsLive bool
	// Failure says what is wrong.
	Failure string
	// Wait says what the app waits for, if that may last.
	Wait string
}

// OutcomeOf judges an app by its status. That counts only if the progress says that it is about the current inputs.
func OutcomeOf(app *v1alpha1.Application, progress children.Progress) Outcome {
	if !progress.Known {
		return Outcome{}
	}
	// The health of an app that is held at an older commit says nothing about this one.
	if failure := conditionOf(app, flotilla.ConditionPromotionError); failure != "" {
		return Outcome{Failure: failure}
	}
	if held := conditionOf(app, v1alpha1.ConditionPinned, flotilla.ConditionPromotionPending); held != "" {
		return Outcome{Wait: held}
	}

	overall := health.OfApplication(app)
	isBad := overall.Status == v1alpha1.HealthDegraded
	isDeployed := progress.Synced || progress.Tried
	switch {
	case health.IsRetrying(overall):
		return Outcome{Wait: overall.Message}
	case progress.Busy:
		return Outcome{Wait: conditionOf(app, v1alpha1.ConditionPaused, v1alpha1.ConditionDeletionHeld)}
	case isBad && (isDeployed || hasError(app)):
		return Outcome{Failure: describeFailure(overall)}
	case progress.Ready():
		return Outcome{IsLive: true}
	}
	return Outcome{Wait: describeWait(app, progress)}
}

func describeFailure(overall health.Status) string {
	if overall.Message == "" {
		return "it is Degraded"
	}
	return overall.Message
}

func describeWait(app *v1alpha1.Application, progress children.Progress) string {
	blocked := conditionOf(app, v1alpha1.ConditionPaused, v1alpha1.ConditionDeletionHeld, v1alpha1.ConditionSyncBlocked)
	switch {
	case blocked != "":
		return blocked
	case !progress.Synced && progress.Tried:
		return "it has been synced, and is OutOfSync"
	case !progress.Synced:
		return "it is OutOfSync, and waits for a sync"
	case app.Status.Health.Status == v1alpha1.HealthSuspended:
		return "it is Suspended"
	}
	return ""
}

// hasError leaves out the failure of a sync, which may have been of an older commit.
func hasError(app *v1alpha1.Application) bool {
	for _, condition := range app.Status.Conditions {
		if condition.IsError() && condition.Type != v1alpha1.ConditionSyncError {
			return true
		}
	}
	return false
}

// conditionOf gives the message of the first of these conditions that the app has.
func conditionOf(app *v1alpha1.Application, conditionTypes ...string) string {
	for _, wanted := range conditionTypes {
		for _, condition := range app.Status.Conditions {
			if condition.Type == wanted {
				return condition.Message
			}
		}
	}
	return ""
}
