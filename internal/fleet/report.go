package fleet

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// Report is what another replica needs to know about an app, and its status does not say. It is stored with the status, in
// the annotation flotilla.dev/report. Anyone who can edit the app can forge it, so it is believed only on a bulletin's word.
type Report struct {
	// These three are as in children.Progress.
	Target string `json:"target,omitempty"`
	Tried  bool   `json:"tried,omitempty"`
	Busy   bool   `json:"busy,omitempty"`

	// These two are for the app's followers.
	Standing promotion.Standing `json:"standing,omitzero"`
	Healthy  promotion.Period   `json:"healthy,omitzero"`
	// Reserved is for the apps of the cluster that a promotion will move it to.
	Reserved Reserved `json:"reserved,omitempty"`

	Readings []commitstatus.StoredReading `json:"readings,omitempty"`
}

// Reserved is a set of objects.
type Reserved = marks

// ReadReport is false if the app has none.
func ReadReport(app *v1alpha1.Application) (Report, bool) {
	var report Report
	text := app.Annotations[v1alpha1.AnnotationReport]
	if text == "" || json.Unmarshal([]byte(text), &report) != nil {
		return Report{}, false
	}
	return report, true
}

// Encode gives the annotation's value.
func (r Report) Encode() string {
	encoded, _ := json.Marshal(r) // Strings and times always encode.
	return string(encoded)
}

// storedProgress is the progress of an app whose status can be believed. It has no Target unless the app has a Report.
func storedProgress(app *v1alpha1.Application) children.Progress {
	status := &app.Status
	progress := children.Progress{Known: true, Version: app.ResourceVersion}
	if status.Sync.Status != v1alpha1.SyncStatusSynced && status.Sync.Status != v1alpha1.SyncStatusOutOfSync {
		return progress
	}
	hasFailedToSync := slices.ContainsFunc(status.Conditions, func(c v1alpha1.ApplicationCondition) bool { return c.Type == v1alpha1.ConditionSyncError })
	progress.Revisions = v1alpha1.RevisionList(status.Sync.Revision, status.Sync.Revisions)
	progress.Synced = status.Sync.Status == v1alpha1.SyncStatusSynced
	progress.Healthy = status.Health.Status == v1alpha1.HealthHealthy && !hasFailedToSync
	progress.Busy = status.OperationState != nil && !status.OperationState.Phase.Completed()
	if report, hasReport := ReadReport(app); hasReport {
		progress.Target = report.Target
		progress.Tried = report.Tried
		progress.Busy = report.Busy
	}
	return progress
}

// storedFailure is why an app whose status can be believed could not be compared. That includes every failure to render.
func storedFailure(app *v1alpha1.Application) error {
	if app.Status.Sync.Status != v1alpha1.SyncStatusUnknown {
		return nil
	}
	return errors.New("it cannot be compared: see its conditions")
}

// IsSkipped reports whether the controller was told to leave an app alone.
func IsSkipped(app *v1alpha1.Application) bool {
	skip, _ := strconv.ParseBool(app.Annotations[v1alpha1.AnnotationSkipReconcile]) // Any other value means no.
	return skip
}
