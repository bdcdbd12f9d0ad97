package engine

import (
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// BeingDeleted begins the health message of an app whose teardown has been reported.
const BeingDeleted = "it is being deleted"

// ReportDeleting is for an app whose deletion is held up before it has looked at its cluster.
func ReportDeleting(status *v1alpha1.ApplicationStatus) {
	status.Health.Status = v1alpha1.HealthProgressing
	status.Health.Message = BeingDeleted
}

// Report puts into the status how far the teardown has come. The objects stay listed, because that is how a restart finds them.
func (t *Teardown) Report() {
	status := &t.App.Status
	if t.WatchListed() != nil {
		reportSyncUnknown(status)
		reportHealthUnknown(status)
		return
	}

	// The status can list anything, so it must tell only of objects that are the app's.
	left := slices.DeleteFunc(t.App.Owned(t.View), func(object *live.Object) bool { return t.App.CheckLive(object) != nil })
	byKey := map[resource.Key]*live.Object{}
	for _, object := range left {
		byKey[object.Key] = object
	}
	for i := range status.Resources {
		entry := &status.Resources[i]
		if entry.Hook {
			continue
		}
		key := resource.ListedKey(*entry)
		isGone := t.App.CheckObject(key) == nil && t.View.Get(key) == nil
		switch {
		case byKey[key] != nil:
			entry.Health = listedHealth(byKey[key])
		case isGone:
			entry.Health = listedHealth(nil)
			entry.Status = v1alpha1.SyncStatusOutOfSync
		default:
			// It is a CRD, which has no marker, or has gone to another app, or is outside the project.
			entry.Health = nil
		}
	}
	status.Sync.Status = v1alpha1.SyncStatusOutOfSync
	status.Health.Status = v1alpha1.HealthProgressing
	status.Health.Message = t.describeWait(left)
}

func (t *Teardown) describeWait(left []*live.Object) string {
	// A hook that fails is made again and again, and a message for each turn would cost a write.
	isRetryingAHook := slices.ContainsFunc(t.Conditions, func(condition v1alpha1.ApplicationCondition) bool {
		return condition.Type == v1alpha1.ConditionDeletionError
	})
	if isRetryingAHook {
		return BeingDeleted + ", and waits for a hook that has failed"
	}
	terminating := slices.IndexFunc(left, func(object *live.Object) bool { return object.Terminating })
	if terminating >= 0 {
		return fmt.Sprintf("%s, and waits for %s to go: see that object's finalizers", BeingDeleted, left[terminating].Key)
	}
	for _, object := range left {
		phase, _ := hookPhase(object)
		if t.isOwnDeleteHook(object) && phase == v1alpha1.OperationRunning {
			return fmt.Sprintf("%s, and waits for the hook %s", BeingDeleted, object.Key)
		}
	}
	return BeingDeleted
}
