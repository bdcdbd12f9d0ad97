package operate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/engine"
)

// SyncStatus is Unknown for an app that has no status yet.
func SyncStatus(app *v1alpha1.Application) v1alpha1.SyncStatusCode {
	return cmp.Or(app.Status.Sync.Status, v1alpha1.SyncStatusUnknown)
}

// Health is Unknown for an app that has no status yet.
func Health(app *v1alpha1.Application) v1alpha1.HealthStatusCode {
	return cmp.Or(app.Status.Health.Status, v1alpha1.HealthUnknown)
}

// Failure is the type of an app's first condition that is an error. It is empty if there is none.
func Failure(app *v1alpha1.Application) string {
	for _, condition := range app.Status.Conditions {
		if condition.IsError() {
			return condition.Type
		}
	}
	return ""
}

// Proposal says why an app waits for someone to accept it. It is empty if the app is not proposed.
func Proposal(app *v1alpha1.Application) string {
	return change.Printable(app.Annotations[flotilla.AnnotationProposed])
}

// Conditions lists the types of an app's conditions. A proposal and a pause are among them even before a controller has seen them.
func Conditions(app *v1alpha1.Application) []string {
	var types []string
	if Proposal(app) != "" {
		types = append(types, "proposed")
	}
	for _, condition := range app.Status.Conditions {
		if condition.Type != v1alpha1.ConditionPaused && !slices.Contains(types, condition.Type) {
			types = append(types, condition.Type)
		}
	}
	if v1alpha1.IsPaused(app) {
		types = append(types, v1alpha1.ConditionPaused)
	}
	return types
}

// Reason says in one line why an app needs attention.
// It is empty if the app is Synced and Healthy, and not failing, proposed, pinned or paused.
func Reason(app *v1alpha1.Application) string {
	text := change.Printable(reason(app))
	if pin := PinOf(app); pin != "" {
		text = strings.TrimPrefix(text+"; "+pin, "; ")
	}
	switch {
	case !v1alpha1.IsPaused(app):
		return text
	case text == "":
		return "the app is paused"
	}
	return text + ", and the app is paused"
}

func reason(app *v1alpha1.Application) string {
	if err := v1alpha1.Malformed(app); err != nil {
		return err.Error()
	}
	// Once a sync is asked for, how that goes matters more.
	if Proposal(app) != "" && app.Operation == nil && app.DeletionTimestamp == nil {
		return describeProposal(app)
	}
	status := &app.Status
	conditions := slices.DeleteFunc(slices.Clone(status.Conditions), func(condition v1alpha1.ApplicationCondition) bool {
		return condition.Type == v1alpha1.ConditionPaused || condition.Type == v1alpha1.ConditionPinned
	})
	for _, condition := range conditions {
		if !strings.HasSuffix(condition.Type, "Warning") {
			return condition.Message
		}
	}

	state := status.OperationState
	switch {
	case app.DeletionTimestamp != nil && strings.HasPrefix(status.Health.Message, engine.BeingDeleted):
		return status.Health.Message
	case app.DeletionTimestamp != nil:
		return engine.BeingDeleted
	case status.Sync.Status == "":
		return "no controller has looked at it yet: check that one runs, and serves its namespace"
	case status.Sync.Status == v1alpha1.SyncStatusSynced && status.Health.Status == v1alpha1.HealthHealthy:
		return ""
	case status.Sync.Status == v1alpha1.SyncStatusSynced:
		return describeHealth(status)
	case status.Health.Status == v1alpha1.HealthDegraded:
		return describeHealth(status) + "; " + describeDifference(app)
	case v1alpha1.IsPaused(app):
		return describeDifference(app)
	case state != nil && !state.Phase.Completed():
		return "a sync is running: " + cmp.Or(state.Message, describeDifference(app))
	case state != nil && state.Phase != v1alpha1.OperationSucceeded:
		return "the last sync failed: " + state.Message
	case len(conditions) > 0:
		return conditions[0].Message
	case app.Spec.Automated() == nil:
		return describeDifference(app) + ", and the app is not synced automatically"
	}
	return describeDifference(app)
}

func describeProposal(app *v1alpha1.Application) string {
	text := "it is proposed, because " + Proposal(app)
	for _, condition := range app.Status.Conditions {
		if condition.IsError() {
			return text + "; " + condition.Message
		}
	}
	return text
}

func describeDifference(app *v1alpha1.Application) string {
	var outOfSync []v1alpha1.ResourceStatus
	for _, object := range app.Status.Resources {
		if !object.Hook && object.Status != v1alpha1.SyncStatusSynced {
			outOfSync = append(outOfSync, object)
		}
	}
	if len(outOfSync) == 0 {
		return "it differs from git"
	}

	first := outOfSync[0]
	how := "differs from git"
	automated := app.Spec.Automated()
	switch {
	case first.RequiresPruning && automated != nil && automated.Prune:
		how = "has left git, and has not been pruned"
	case first.RequiresPruning:
		how = "has left git, and needs a sync with prune"
	case first.Health != nil && first.Health.Status == v1alpha1.HealthMissing:
		how = "is missing"
	}
	if len(outOfSync) > 1 {
		how += fmt.Sprintf(" (%d objects are out of sync)", len(outOfSync))
	}
	return fmt.Sprintf("%s %s %s", first.Kind, first.Name, how)
}

// describeHealth names the first object whose health is as bad as the app's.
func describeHealth(status *v1alpha1.ApplicationStatus) string {
	for _, object := range status.Resources {
		if object.Health == nil || object.Health.Status != status.Health.Status {
			continue
		}
		text := fmt.Sprintf("%s %s is %s", object.Kind, object.Name, object.Health.Status)
		if object.Health.Message != "" {
			text += ": " + object.Health.Message
		}
		return text
	}
	return cmp.Or(status.Health.Message, "it is "+string(status.Health.Status))
}

// Revision is what an app was last compared with.
func Revision(app *v1alpha1.Application) string {
	return ShortRevisions(app.Status.Sync.Revision, app.Status.Sync.Revisions)
}

// ShortRevisions abbreviates commits as git does.
func ShortRevisions(one string, many []string) string {
	const commitLength = 40
	const shortLength = 7
	if len(many) == 0 {
		many = []string{one}
	}
	short := slices.Clone(many)
	for i, revision := range short {
		if len(revision) == commitLength {
			short[i] = revision[:shortLength]
		}
	}
	return strings.Join(short, ",")
}
