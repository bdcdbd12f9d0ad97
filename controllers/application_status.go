package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	maxStatusBytes  = 1 << 20
	maxMessageBytes = 4 << 10
	maxConditions   = 20
)

// reportSources says what was compared. An app that a commit did not touch keeps its revision, and so costs no write.
func (p *appPass) reportSources() {
	status, before, spec, wanted := &p.App.Status, &p.record.last.Status, &p.App.Spec, &p.record.wanted
	status.ControllerNamespace, status.ResourceHealthSource = p.Settings.Namespace, ""
	status.Sync.ComparedTo = v1alpha1.ComparedTo{Destination: spec.Destination, IgnoreDifferences: spec.IgnoreDifferences}
	multiple := spec.HasMultipleSources()
	if multiple {
		status.Sync.ComparedTo.Sources = spec.Sources
	} else {
		status.Sync.ComparedTo.Source = spec.Source
	}
	if types := wanted.result.Types; wanted.result.Err == nil && multiple {
		status.SourceType, status.SourceTypes = "", types
	} else if wanted.result.Err == nil {
		status.SourceType, status.SourceTypes = cmp.Or(types...), nil
	}
	touched := p.current || p.record.behind || p.refreshed || wanted.changed || status.Sync.Status != before.Sync.Status ||
		!equality.Semantic.DeepEqual(&status.Sync.ComparedTo, &before.Sync.ComparedTo) || len(revisionList(status.Sync.Revision, status.Sync.Revisions)) == 0
	switch {
	case slices.Contains(wanted.revisions, ""):
	case !touched:
		if !slices.Equal(wanted.revisions, revisionList(status.Sync.Revision, status.Sync.Revisions)) {
			p.in.revisionMoved.send()
		}
	case multiple:
		status.Sync.Revision, status.Sync.Revisions = "", wanted.revisions
	default:
		status.Sync.Revision, status.Sync.Revisions = wanted.revisions[0], nil
	}
}

// message makes text fit to be shown.
func (p *appPass) message(text string) string { return shorten(p.redact(text)) }

func shorten(text string) string {
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes] + "…"
	}
	return strings.ToValidUTF8(text, "?")
}

// finalStatus is the status as it is stored. The pass's own is left alone, since the engine may be in the middle of it.
func (p *appPass) finalStatus() (status *v1alpha1.ApplicationStatus, changed bool) {
	status, before, now := p.App.Status.DeepCopy(), &p.record.last.Status, new(metav1.Now().Rfc3339Copy())
	status.Conditions = p.finalConditions(before.Conditions, now)
	status.Health.Message = p.message(status.Health.Message)
	if status.Health.LastTransitionTime = before.Health.LastTransitionTime; status.Health.Status != before.Health.Status {
		status.Health.LastTransitionTime = now
	}
	for _, entry := range status.Resources {
		if entry.Health != nil {
			entry.Health.Message = p.message(entry.Health.Message)
		}
	}
	if state := status.OperationState; state != nil && !equality.Semantic.DeepEqual(state, before.OperationState) {
		if state.Message = p.message(state.Message); state.SyncResult != nil {
			for i := range state.SyncResult.Resources {
				state.SyncResult.Resources[i].Message = p.message(state.SyncResult.Resources[i].Message)
			}
		}
	}
	if status.ReconciledAt = before.ReconciledAt; !p.refreshed && equality.Semantic.DeepEqual(status, before) {
		return status, false
	}
	if trim(status); !p.refreshed && equality.Semantic.DeepEqual(status, before) {
		return status, false
	}
	status.ReconciledAt = now
	return status, true
}

// finalConditions puts errors first, where kubectl shows them.
func (p *appPass) finalConditions(before []v1alpha1.ApplicationCondition, now *metav1.Time) []v1alpha1.ApplicationCondition {
	conditions := slices.Clone(p.Conditions)
	rank := func(c v1alpha1.ApplicationCondition) int {
		return slices.IndexFunc([]string{"Error", "Held", ""}, func(ending string) bool { return strings.HasSuffix(c.Type, ending) })
	}
	slices.SortStableFunc(conditions, func(a, b v1alpha1.ApplicationCondition) int { return rank(a) - rank(b) })
	conditions = conditions[:min(len(conditions), maxConditions)]
	for i := range conditions {
		c := &conditions[i]
		c.Message, c.LastTransitionTime = p.message(c.Message), now
		for _, old := range before {
			if old.Type == c.Type && old.Message == c.Message {
				c.LastTransitionTime = old.LastTransitionTime
			}
		}
	}
	return conditions
}

// trim drops detail until the status fits, the least useful first. It never
// drops the result of a hook, or the last object of a kind: a restart needs those.
func trim(status *v1alpha1.ApplicationStatus) {
	fits := func() bool { return len(encode(status)) < maxStatusBytes }
	if fits() {
		return
	}
	if state := status.OperationState; state != nil && state.SyncResult != nil {
		failures := 0
		state.SyncResult.Resources = slices.DeleteFunc(state.SyncResult.Resources, func(r v1alpha1.ResourceResult) bool {
			if r.Status == v1alpha1.ResultSyncFailed {
				failures++
			}
			return r.HookType == "" && (r.Status != v1alpha1.ResultSyncFailed || failures > maxConditions)
		})
	}
	for keep := len(status.Resources) / 2; !fits() && keep > 0; keep /= 2 {
		seen := map[schema.GroupKind]int{}
		status.Resources = slices.DeleteFunc(status.Resources, func(r v1alpha1.ResourceStatus) bool {
			kind := schema.GroupKind{Group: r.Group, Kind: r.Kind}
			seen[kind]++
			return seen[kind] > keep
		})
	}
	for !fits() && len(status.History) > 1 {
		status.History = status.History[1:]
	}
}

// announce emits the one Event of a sync, once its end is stored.
func (p *appPass) announce(before, after *v1alpha1.Application) {
	state, previous := after.Status.OperationState, before.Status.OperationState
	if state == nil || !state.Phase.Completed() || equality.Semantic.DeepEqual(state, previous) {
		return
	}
	kind, revision := corev1.EventTypeWarning, ""
	if state.Phase == v1alpha1.OperationSucceeded {
		kind = corev1.EventTypeNormal
	}
	if result := state.SyncResult; result != nil {
		revision = strings.Join(revisionList(result.Revision, result.Revisions), ", ")
	}
	syncs.WithLabelValues(string(state.Phase)).Inc()
	p.in.events.Eventf(after, kind, "OperationCompleted", "Sync to %s %s: %s", cmp.Or(revision, "its sources"), strings.ToLower(string(state.Phase)), state.Message)
	p.in.log.Info("Sync ended", "application", p.name.String(), "phase", state.Phase, "revision", revision, "message", state.Message)
}

// warn tells of what looks mistaken, once. A restart alone does not repeat it.
func (p *appPass) warn() {
	p.record.wanted.changed = false
	target := p.record.wanted.target
	if target == nil {
		return
	}
	warnings := slices.Clip(target.Warnings)
	if policy := p.App.Spec.SyncPolicy; policy != nil {
		for _, option := range resource.Options(policy.SyncOptions).Unknown() {
			warnings = append(warnings, fmt.Sprintf("the sync option %q is unknown, and is ignored", option))
		}
	}
	if len(warnings) > 0 && !slices.Equal(warnings, p.record.warnings) && (p.wrote || p.record.warnings != nil) {
		p.in.events.Event(p.record.last, corev1.EventTypeWarning, "Suspicious", p.message(strings.Join(warnings, "; ")))
	}
	p.record.warnings = append([]string{}, warnings...)
}
