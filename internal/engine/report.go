package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Conditions is a list without repeats.
type Conditions []v1alpha1.ApplicationCondition

// Add appends a condition, unless the list has it already.
func (c *Conditions) Add(conditionType, message string) {
	condition := v1alpha1.ApplicationCondition{Type: conditionType, Message: message}
	if !slices.Contains(*c, condition) {
		*c = append(*c, condition)
	}
}

// Report puts a comparison of the spec's sources into the app's status, and returns the conditions that follow from it.
func Report(d Destination, comparison *Comparison, inputs Inputs) Conditions {
	app := d.App
	var conditions Conditions
	var present []*live.Object
	app.Status.Resources = nil
	for _, i := range comparison.items {
		app.Status.Resources = append(app.Status.Resources, i.status())
		if i.Live != nil {
			present = append(present, i.Live)
		}
		i.addConditions(app.Application, &conditions)
	}
	app.Status.Resources = append(app.Status.Resources, hookStatuses(app.Owned(d.View))...)
	app.Status.Summary = comparison.summary(app.Status.Summary.Images)

	reportHealth(app, present, &conditions)
	if len(present) == 0 && len(comparison.items) > 0 {
		app.Status.Health.Status = v1alpha1.HealthMissing
	}

	app.Status.Sync.Status = comparison.syncStatus()
	if inputs.NamespaceMetadata != "" && LastAttempt(app.Application).missesNamespaceMetadata(inputs) {
		app.Status.Sync.Status = v1alpha1.SyncStatusOutOfSync
	}
	// An extra object may yet come to light.
	if d.View.HasReadAhead() {
		app.Status.Sync.Status = v1alpha1.SyncStatusOutOfSync
	}
	if err := comparison.Refusal(); err != nil {
		app.Status.Sync.Status = v1alpha1.SyncStatusUnknown
		conditions.Add(v1alpha1.ConditionInvalidSpecError, err.Error())
	}

	for _, repeat := range comparison.Target.Repeated {
		conditions.Add(v1alpha1.ConditionRepeatedResourceWarning, repeat)
	}
	for _, name := range comparison.Target.Excluded {
		conditions.Add(v1alpha1.ConditionExcludedResourceWarning,
			name+" is left out, because its kind is excluded: see resource.exclusions and resource.inclusions in argocd-cm")
	}
	// An app can be Synced without a sync: when it is adopted, or when other inputs happen to give the same objects.
	if app.Status.Sync.Status == v1alpha1.SyncStatusSynced && !isUnderWay(app.Status.OperationState) {
		recordInputs(app.Application, comparison.Target)
		supersede(app.Application, inputs)
	}
	return conditions
}

func (c *Comparison) syncStatus() v1alpha1.SyncStatusCode {
	for _, i := range c.items {
		ignored := i.state == extra && (i.Live.Directives.IgnoreExtraneous || i.verdict.Guard == guard.KeptByHelm)
		if i.state != same && !ignored {
			return v1alpha1.SyncStatusOutOfSync
		}
	}
	return v1alpha1.SyncStatusSynced
}

// summary keeps the images that it was given while a workload differs from git, since the new ones do not run yet.
func (c *Comparison) summary(runningImages []string) v1alpha1.ApplicationSummary {
	var summary v1alpha1.ApplicationSummary
	workloadDiffers := false
	for _, i := range c.items {
		if i.state == extra {
			continue
		}
		workloadDiffers = workloadDiffers || (i.state != same && len(i.Desired.Images) > 0)
		summary.Images = append(summary.Images, i.Desired.Images...)
		summary.ExternalURLs = append(summary.ExternalURLs, i.Desired.URLs...)
		summary.IsAppOfApps = summary.IsAppOfApps || i.GroupKind() == resource.Application
	}
	slices.Sort(summary.Images)
	slices.Sort(summary.ExternalURLs)
	summary.Images = slices.Compact(summary.Images)
	summary.ExternalURLs = slices.Compact(summary.ExternalURLs)
	if workloadDiffers {
		summary.Images = runningImages
	}
	return summary
}

func (i *item) addConditions(app *v1alpha1.Application, conditions *Conditions) {
	if i.belongsToAnother() {
		conditions.Add(v1alpha1.ConditionSharedResourceWarning, fmt.Sprintf(
			"%s in %s belongs to Application %s, so this one leaves it alone: remove it from one of the two", i.Key, i.Desired.File, i.Owner))
	}
	if i.duplicates != "" {
		conditions.Add(v1alpha1.ConditionDuplicateEntryWarning, fmt.Sprintf(
			"%s in %s is deployed as it is, but has a key twice in one list: %s. Remove one of the two", i.Key, i.Desired.File, i.duplicates))
	}
	switch {
	case i.verdict.Guard == guard.KeptByHelm:
		conditions.Add(v1alpha1.ConditionKeptResourceWarning, fmt.Sprintf(
			"%s has left git, and stays because %s: delete it, or remove that annotation from it", i.Key, i.verdict.Message))
	case i.verdict.Outcome != guard.Hold:
	case i.verdict.Guard == guard.MassDeletion:
		// One condition, made from the stored hold, speaks for the whole list.
	case i.verdict.Guard == guard.WouldEmpty:
		if policy := app.Spec.SyncPolicy; policy != nil && policy.Automated != nil && policy.Automated.Prune {
			conditions.Add(v1alpha1.ConditionSyncError, i.verdict.Message)
		}
	default:
		conditions.Add(v1alpha1.ConditionDeletionHeld, describeHold(i.Key, i.verdict))
	}
}

func describeHold(key resource.Key, verdict guard.Verdict) string {
	return holdPrefix(key) + verdict.Message
}

func holdPrefix(key resource.Key) string { return fmt.Sprintf("deleting %s is held, because ", key) }

// IsHoldOf reports whether the message of a DeletionHeld condition is about one object.
func IsHoldOf(key resource.Key, message string) bool {
	return strings.HasPrefix(message, holdPrefix(key))
}

// HoldRestsOnFiles reports whether the hold of a prune must be judged again after guard.RecheckFiles.
func (c *Comparison) HoldRestsOnFiles() bool {
	for _, i := range c.items {
		if i.verdict.RestsOnFiles() {
			return true
		}
	}
	return false
}

// ShowsAMove is true if, since a status, an object has gone to another app, or has come and is still another's.
// The app can then match git with no sync of its own.
func (c *Comparison) ShowsAMove(since *v1alpha1.ApplicationStatus) bool {
	left := sets.New(ListedWithoutHooks(since)...)
	for _, i := range c.items {
		if i.Standing.Shared() && !left.Has(i.Key) {
			return true
		}
		left.Delete(i.Key)
	}
	return len(left) > 0
}

// WaitingPrunes lists the objects that cannot be judged until what is Awaited has rendered.
func (c *Comparison) WaitingPrunes() []resource.Key {
	if c.Awaited == "" {
		return nil
	}
	var keys []resource.Key
	for _, i := range c.items {
		if i.verdict.Outcome == guard.Wait {
			keys = append(keys, i.Key)
		}
	}
	return keys
}

func (i *item) status() v1alpha1.ResourceStatus {
	entry := v1alpha1.ResourceStatus{Group: i.Group, Kind: i.Kind, Namespace: i.Namespace, Name: i.Name, Status: v1alpha1.SyncStatusOutOfSync}
	if i.state == extra {
		entry.Version = i.Live.Version
		entry.SyncWave = int64(i.Live.Directives.Wave)
		entry.RequiresPruning = true
		entry.RequiresDeletionConfirmation = i.verdict.Outcome == guard.Confirm
	} else {
		entry.Version = i.Desired.Version
		entry.SyncWave = int64(i.Desired.Wave)
	}
	if i.Forbidden != nil {
		entry.Status = v1alpha1.SyncStatusUnknown
		return entry
	}
	if i.state == same {
		entry.Status = v1alpha1.SyncStatusSynced
	}
	entry.Health = listedHealth(i.Live)
	return entry
}

// listedHealth takes nil for an object that is missing, and gives nil for one that has no health.
func listedHealth(object *live.Object) *v1alpha1.HealthStatus {
	if object == nil {
		return &v1alpha1.HealthStatus{Status: v1alpha1.HealthMissing}
	}
	if object.Health.Status == "" {
		return nil
	}
	return &v1alpha1.HealthStatus{Status: object.Health.Status, Message: lastingMessage(object)}
}

// hookStatuses lists the hooks that exist, so that their kinds stay watched, and they are deleted with the app.
func hookStatuses(owned []*live.Object) []v1alpha1.ResourceStatus {
	var entries []v1alpha1.ResourceStatus
	for _, object := range owned {
		if object.Directives.Hook && !object.HasOwner {
			entries = append(entries, v1alpha1.ResourceStatus{
				Group: object.Group, Version: object.Version, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, Hook: true,
			})
		}
	}
	return entries
}

// lastingMessage leaves out the message of an object that is Progressing, because each of its steps would cost a write.
func lastingMessage(object *live.Object) string {
	if object.Health.Status == v1alpha1.HealthProgressing {
		return ""
	}
	return object.Health.Message
}

// reportHealth gives the app the health of the worst of its objects.
func reportHealth(app *admission.App, objects []*live.Object, conditions *Conditions) {
	worst := health.Status{Status: v1alpha1.HealthHealthy}
	for _, object := range objects {
		if object.BadScript {
			conditions.Add(v1alpha1.ConditionComparisonError, object.Health.Message)
		}
		// An app that deploys its own set or source counts in that one's health. If the reverse held too, neither could recover.
		isOwnParent := children.IsParentOf(object.Key, app.Application)
		if object.Directives.IgnoreHealth || object.Directives.Hook || app.IsSelf(object.Key) || isOwnParent {
			continue
		}
		status := health.Status{Status: object.Health.Status, Message: lastingMessage(object)}
		if resource.MakesApps(object.GroupKind()) && !object.BadScript {
			status = health.InAppOfApps(object.Health)
		}
		if !health.IsWorse(status, worst) {
			continue
		}
		worst = health.Status{Status: status.Status, Message: fmt.Sprintf("%s is %s", object.Key, status.Status)}
		if status.Message != "" {
			worst.Message += ": " + status.Message
		}
	}
	app.Status.Health.Status = worst.Status
	app.Status.Health.Message = worst.Message
}

// ReportUncompared is for an admitted app that could not be compared. Its health stays current if it can.
func ReportUncompared(d Destination) Conditions {
	status := &d.App.Status
	reportSyncUnknown(status)

	var conditions Conditions
	err := d.WatchListed()
	owned := d.App.Owned(d.View)
	switch {
	case errors.Is(err, live.ErrPending):
		status.Health.Status = cmp.Or(status.Health.Status, v1alpha1.HealthUnknown)
	case err != nil || len(owned) == 0:
		reportHealthUnknown(status)
	default:
		reportHealth(d.App, slices.DeleteFunc(owned, func(object *live.Object) bool { return object.HasOwner }), &conditions)
	}
	return conditions
}

// ReportRefused is for an app that was not admitted.
func ReportRefused(status *v1alpha1.ApplicationStatus) {
	reportSyncUnknown(status)
	reportHealthUnknown(status)
}

// reportSyncUnknown keeps the list of objects, because that is how a restart finds them.
func reportSyncUnknown(status *v1alpha1.ApplicationStatus) {
	status.Sync.Status = v1alpha1.SyncStatusUnknown
	for i := range status.Resources {
		entry := &status.Resources[i]
		if !entry.Hook {
			entry.Status = v1alpha1.SyncStatusUnknown
			entry.Health = nil
		}
	}
}

func reportHealthUnknown(status *v1alpha1.ApplicationStatus) {
	status.Health.Status = v1alpha1.HealthUnknown
	status.Health.Message = ""
}
