package operate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
)

func isPaused(app *v1alpha1.Application) bool {
	return app.Annotations[v1alpha1.AnnotationPaused] == "true"
}

// Reason says in one line why an app is not Synced and Healthy. It is empty if it is.
func Reason(app *v1alpha1.Application) string { return change.Printable(reason(app)) }

func reason(app *v1alpha1.Application) string {
	status, state := &app.Status, app.Status.OperationState
	if err := v1alpha1.Malformed(app); err != nil {
		return err.Error()
	}
	if i := slices.IndexFunc(status.Conditions, func(c v1alpha1.ApplicationCondition) bool { return !strings.HasSuffix(c.Type, "Warning") }); i >= 0 {
		return status.Conditions[i].Message
	}
	switch {
	case app.DeletionTimestamp != nil:
		return "it is being deleted"
	case status.Sync.Status == "":
		return "no controller has looked at it yet: check that one runs, and serves its namespace"
	case status.Sync.Status == v1alpha1.SyncStatusSynced && status.Health.Status == v1alpha1.HealthHealthy:
		return ""
	case status.Sync.Status == v1alpha1.SyncStatusSynced:
		return unhealthy(status)
	case isPaused(app):
		return differing(status) + ", and the app is paused"
	case state != nil && !state.Phase.Completed():
		return "a sync is running: " + cmp.Or(state.Message, differing(status))
	case state != nil && state.Phase != v1alpha1.OperationSucceeded:
		return "the last sync failed: " + state.Message
	case len(status.Conditions) > 0:
		return status.Conditions[0].Message
	case app.Spec.Automated() == nil:
		return differing(status) + ", and the app is not synced automatically"
	}
	return differing(status)
}

func differing(status *v1alpha1.ApplicationStatus) string {
	differ := slices.DeleteFunc(slices.Clone(status.Resources), func(r v1alpha1.ResourceStatus) bool { return r.Hook || r.Status == v1alpha1.SyncStatusSynced })
	if len(differ) == 0 {
		return "it differs from git"
	}
	first, how := differ[0], "differs from git"
	if first.RequiresPruning {
		how = "has left git, and needs a sync with prune"
	} else if first.Health != nil && first.Health.Status == v1alpha1.HealthMissing {
		how = "is missing"
	}
	if len(differ) > 1 {
		how += fmt.Sprintf(" (%d objects are out of sync)", len(differ))
	}
	return fmt.Sprintf("%s %s %s", first.Kind, first.Name, how)
}

func unhealthy(status *v1alpha1.ApplicationStatus) string {
	for _, r := range status.Resources {
		if r.Health != nil && r.Health.Status == status.Health.Status {
			return strings.TrimSuffix(fmt.Sprintf("%s %s is %s: %s", r.Kind, r.Name, r.Health.Status, r.Health.Message), ": ")
		}
	}
	return cmp.Or(status.Health.Message, "it is "+string(status.Health.Status))
}

// Revision is what an app was last compared with.
func Revision(app *v1alpha1.Application) string {
	return ShortRevisions(app.Status.Sync.Revision, app.Status.Sync.Revisions)
}

// ShortRevisions abbreviates commits as git does.
func ShortRevisions(one string, many []string) string {
	const commitLength, shown = 40, 7
	if len(many) == 0 {
		many = []string{one}
	}
	short := slices.Clone(many)
	for i, revision := range short {
		if len(revision) == commitLength {
			short[i] = revision[:shown]
		}
	}
	return strings.Join(short, ",")
}
