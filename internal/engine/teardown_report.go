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

// Report puts into the status how far the teardown has come. The objects stay listed, because that is how a restart finds them.
func (t *Teardown) Report() {
	status := &t.App.Status
	if t.WatchListed() != nil {
		reportSyncUnknown(status)
		reportHealthUnknown(status)
		return
	}

	for i := range status.Resources {
		entry := &status.Resources[i]
		key := resource.ListedKey(*entry)
		// The status can be forged, and must not tell of objects that the project forbids.
		if entry.Hook || t.App.CheckObject(key) != nil || t.App.Excludes(key) {
			continue
		}
		entry.Health = nil
		object := t.View.Get(key)
		switch {
		case object == nil:
			entry.Health = &v1alpha1.HealthStatus{Status: v1alpha1.HealthMissing}
			entry.Status = v1alpha1.SyncStatusOutOfSync
			status.Sync.Status = v1alpha1.SyncStatusOutOfSync
		case object.Health.Status != "":
			entry.Health = &v1alpha1.HealthStatus{Status: object.Health.Status, Message: lastingMessage(object)}
		}
	}
	status.Health.Status = v1alpha1.HealthProgressing
	status.Health.Message = t.describeWait()
}

func (t *Teardown) describeWait() string {
	owned := t.App.Owned(t.View)
	terminating := slices.IndexFunc(owned, func(object *live.Object) bool { return object.Terminating })
	if terminating >= 0 {
		return fmt.Sprintf("%s, and waits for %s to go: see that object's finalizers", BeingDeleted, owned[terminating].Key)
	}
	for _, object := range owned {
		phase, _ := hookPhase(object)
		if t.isOwnDeleteHook(object) && phase == v1alpha1.OperationRunning {
			return fmt.Sprintf("%s, and waits for the hook %s", BeingDeleted, object.Key)
		}
	}
	return BeingDeleted
}
