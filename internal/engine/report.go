package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Report puts a comparison into the app's status and conditions.
func (p *Pass) Report(c *Comparison) {
	status := &p.App.Status
	status.Sync.Status, status.Resources, status.Summary = v1alpha1.SyncStatusSynced, nil, v1alpha1.ApplicationSummary{}
	var present []*live.Object
	prunes := false
	for _, i := range c.items {
		entry := i.status()
		status.Resources, prunes = append(status.Resources, entry), prunes || i.desired == nil
		if entry.Status != v1alpha1.SyncStatusSynced && (i.desired != nil || !i.live.Directives.IgnoreExtraneous) {
			status.Sync.Status = v1alpha1.SyncStatusOutOfSync
		}
		if i.live != nil {
			present = append(present, i.live)
		}
		p.noteItem(i)
	}
	// Hooks are listed so that their kinds are watched, and they are deleted with the app.
	for _, o := range p.owned() {
		if o.Directives.Hook && !o.HasOwner {
			status.Resources = append(status.Resources, v1alpha1.ResourceStatus{
				Group: o.Group, Version: o.Version, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Hook: true,
			})
		}
	}
	slices.Sort(status.Summary.Images)
	slices.Sort(status.Summary.ExternalURLs)
	status.Summary.Images, status.Summary.ExternalURLs = slices.Compact(status.Summary.Images), slices.Compact(status.Summary.ExternalURLs)
	if p.reportHealth(present); len(present) == 0 && len(c.items) > 0 {
		status.Health.Status = v1alpha1.HealthMissing
	}
	if p.namespaceChanged() {
		status.Sync.Status = v1alpha1.SyncStatusOutOfSync
	}
	if err := c.Refusal(); err != nil {
		status.Sync.Status = v1alpha1.SyncStatusUnknown
		p.Note(v1alpha1.ConditionInvalidSpecError, err.Error())
	}
	for _, repeat := range c.target.Repeated {
		p.Note(v1alpha1.ConditionRepeatedResourceWarning, repeat)
	}
	for _, name := range c.target.Excluded {
		p.Note(v1alpha1.ConditionExcludedResourceWarning, name+" is left out, because its kind is excluded: see resource.exclusions and resource.inclusions in argocd-cm")
	}
	// At adoption, or when other inputs happen to give the same objects.
	if status.Sync.Status == v1alpha1.SyncStatusSynced && p.Running() == nil {
		p.recordInputs(c.target.Inputs)
	}
	if !prunes {
		p.Fleet.Clean(p.name())
	}
}

func (p *Pass) noteItem(i *item) {
	if summary := &p.App.Status.Summary; i.desired != nil {
		summary.Images, summary.ExternalURLs = append(summary.Images, i.desired.Images...), append(summary.ExternalURLs, i.desired.URLs...)
		summary.IsAppOfApps = summary.IsAppOfApps || i.GroupKind() == resource.Application
	}
	if i.standing.Shared() && !i.standing.Undecided {
		p.Note(v1alpha1.ConditionSharedResourceWarning, fmt.Sprintf("%s in %s belongs to Application %s, so this one leaves it alone: remove it from one of the two",
			i.Key, i.desired.File, p.Fleet.Describe(i.standing.Rival)))
	}
	p.noteHold(i.Key, i.verdict)
}

func (p *Pass) noteHold(key resource.Key, verdict guard.Verdict) {
	if verdict.Guard == guard.MassDeletion {
		p.Note(v1alpha1.ConditionDeletionHeld, verdict.Message)
	} else if verdict.Outcome == guard.Hold {
		p.Note(v1alpha1.ConditionDeletionHeld, fmt.Sprintf("deleting %s is held, because %s", key, verdict.Message))
	}
}

func (i *item) status() v1alpha1.ResourceStatus {
	entry := v1alpha1.ResourceStatus{Group: i.Group, Kind: i.Kind, Namespace: i.Namespace, Name: i.Name, Status: v1alpha1.SyncStatusOutOfSync}
	if i.desired != nil {
		entry.Version, entry.SyncWave = i.desired.Version, int64(i.desired.Wave)
	} else {
		entry.Version, entry.SyncWave = i.live.Version, int64(i.live.Directives.Wave)
		entry.RequiresPruning, entry.RequiresDeletionConfirmation = true, i.verdict.Outcome == guard.Confirm
	}
	switch {
	case i.forbidden != nil:
		entry.Status = v1alpha1.SyncStatusUnknown
		return entry
	case i.inSync:
		entry.Status = v1alpha1.SyncStatusSynced
	}
	if i.live == nil {
		entry.Health = &v1alpha1.HealthStatus{Status: v1alpha1.HealthMissing}
	} else if i.live.Health.Status != "" {
		entry.Health = &v1alpha1.HealthStatus{Status: i.live.Health.Status, Message: lastingMessage(i.live)}
	}
	return entry
}

// lastingMessage leaves out progress, whose every step would cost a write.
func lastingMessage(o *live.Object) string {
	if o.Health.Status == v1alpha1.HealthProgressing {
		return ""
	}
	return o.Health.Message
}

func (p *Pass) reportHealth(objects []*live.Object) {
	worst := &p.App.Status.Health
	worst.Status, worst.Message = v1alpha1.HealthHealthy, ""
	for _, o := range objects {
		code := o.Health.Status
		if o.BadScript {
			p.Note(v1alpha1.ConditionComparisonError, o.Health.Message)
		}
		silentChild := o.GroupKind() == resource.Application && (code == v1alpha1.HealthMissing || code == v1alpha1.HealthUnknown)
		if silentChild || o.Directives.IgnoreHealth || o.Directives.Hook || p.isSelf(o.Key) || health.Worse(worst.Status, code) == worst.Status {
			continue
		}
		if worst.Status, worst.Message = code, fmt.Sprintf("%s is %s", o.Key, code); lastingMessage(o) != "" {
			worst.Message += ": " + lastingMessage(o)
		}
	}
}

// ReportUnknown is for an app that could not be compared. Its list of objects
// stays, since that is how a restart finds them, and its health stays current if it can.
func (p *Pass) ReportUnknown() {
	status := &p.App.Status
	status.Sync.Status = v1alpha1.SyncStatusUnknown
	for i := range status.Resources {
		if entry := &status.Resources[i]; !entry.Hook {
			entry.Status, entry.Health = v1alpha1.SyncStatusUnknown, nil
		}
	}
	if p.View == nil {
		status.Health.Status, status.Health.Message = v1alpha1.HealthUnknown, ""
		return
	}
	if err := p.WatchListed(); err == nil && len(p.owned()) > 0 {
		p.reportHealth(slices.DeleteFunc(p.owned(), func(o *live.Object) bool { return o.HasOwner }))
	} else if err != live.ErrPending { //nolint:errorlint // It is never wrapped here.
		status.Health.Status, status.Health.Message = v1alpha1.HealthUnknown, ""
	}
	status.Health.Status = cmp.Or(status.Health.Status, v1alpha1.HealthUnknown)
}

// WatchListed reports whether the objects of the kinds that the status lists are known.
func (p *Pass) WatchListed() error {
	_, err := p.watch(&desired.Target{})
	return err
}
