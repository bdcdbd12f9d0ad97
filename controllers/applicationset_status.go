package controllers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	maxListedChildren = 5000
	maxFailuresShown  = 3
	// A set's list of children is written at most this often for each child, since the whole list is sent.
	statusGapPerChild = 5 * time.Millisecond
)

// report stores the status if it has changed, and emits the pass's Events.
func (p *setPass) report(ctx context.Context) error {
	before, status := &p.set.Status, p.status()
	urgent := status.ResourcesCount != before.ResourcesCount || !equality.Semantic.DeepEqual(status.Conditions, before.Conditions)
	p.announce(status, urgent)
	if equality.Semantic.DeepEqual(status, before) {
		return nil
	}
	gap := max(time.Second, time.Duration(len(status.Resources))*statusGapPerChild)
	if left := time.Until(p.record.statusAt.Add(gap)); left > 0 && !urgent {
		p.runAgainIn(left)
		return nil
	}
	after := &v1alpha1.ApplicationSet{ObjectMeta: metav1.ObjectMeta{Namespace: p.name.Namespace, Name: p.name.Name}}
	if err := p.client.Status().Patch(ctx, after, jsonPatch(patchStep{"test", "/metadata/uid", p.set.UID}, patchStep{"add", "/status", status})); err != nil {
		return client.IgnoreNotFound(err)
	}
	after.ManagedFields, p.record.statusAt = nil, time.Now()
	p.record.observe(after)
	return nil
}

func (p *setPass) status() *v1alpha1.ApplicationSetStatus {
	status := &v1alpha1.ApplicationSetStatus{Conditions: p.conditions(), Health: v1alpha1.HealthStatus{Status: v1alpha1.HealthHealthy}}
	if len(p.failures) > 0 {
		status.Health = v1alpha1.HealthStatus{Status: v1alpha1.HealthDegraded, Message: summarize(p.failures)}
	} else if p.hold.Outcome == guard.Hold {
		status.Health.Message = shorten(p.hold.Message)
	}
	for _, name := range slices.Sorted(maps.Keys(p.existing)) {
		child := p.existing[name]
		if !p.parent.Owns(child) {
			continue
		}
		if status.ResourcesCount++; status.ResourcesCount > maxListedChildren {
			continue
		}
		entry := v1alpha1.ResourceStatus{
			Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version, Kind: v1alpha1.KindApplication,
			Namespace: child.Namespace, Name: name, Status: child.Status.Sync.Status,
		}
		if child.Status.Health.Status != "" {
			entry.Health = &v1alpha1.HealthStatus{Status: child.Status.Health.Status}
		}
		status.Resources = append(status.Resources, entry)
	}
	return status
}

func (p *setPass) conditions() []v1alpha1.ApplicationSetCondition {
	const yes, no, upToDate = metav1.ConditionTrue, metav1.ConditionFalse, "All Applications have been generated"
	failed := v1alpha1.ApplicationSetCondition{Type: v1alpha1.ConditionErrorOccurred, Status: no, Reason: v1alpha1.ReasonUpToDate, Message: upToDate}
	current := v1alpha1.ApplicationSetCondition{Type: v1alpha1.ConditionResourcesUpToDate, Status: yes, Reason: v1alpha1.ReasonUpToDate, Message: upToDate}
	generated := v1alpha1.ApplicationSetCondition{
		Type: v1alpha1.ConditionParametersGenerated, Status: yes, Reason: v1alpha1.ReasonParametersGenerated, Message: "Every generator gave its rows",
	}
	if len(p.failures) > 0 {
		failed.Status, failed.Reason, failed.Message = yes, p.failures[0].Reason, summarize(p.failures)
		current.Status, current.Reason, current.Message = no, v1alpha1.ReasonErrorOccurred, failed.Message
		if failed.Reason == v1alpha1.ReasonGenerationError || failed.Reason == v1alpha1.ReasonRenderTemplateError {
			generated.Status, generated.Reason, generated.Message = no, v1alpha1.ReasonErrorOccurred, failed.Message
		}
	}
	conditions := []v1alpha1.ApplicationSetCondition{failed, generated, current}
	if p.hold.Outcome == guard.Hold {
		held := v1alpha1.ApplicationSetCondition{Type: v1alpha1.ConditionDeletionHeld, Status: yes, Reason: p.hold.Guard, Message: shorten(p.hold.Message)}
		conditions = slices.Insert(conditions, 0, held)
	}
	for i := range conditions {
		since := new(metav1.Now().Rfc3339Copy())
		for _, old := range p.set.Status.Conditions {
			if when := old.LastTransitionTime; when != nil {
				if old.LastTransitionTime = nil; old == conditions[i] {
					since = when
				}
			}
		}
		conditions[i].LastTransitionTime = since
	}
	return conditions
}

func summarize(failures []desired.Failure) string {
	var messages []string
	for _, failure := range failures[:min(len(failures), maxFailuresShown)] {
		messages = append(messages, failure.Err.Error())
	}
	if more := len(failures) - len(messages); more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}
	return shorten(settings.DisplayURL(strings.Join(messages, "; ")))
}

// announce sums the pass up, rather than emit an Event for each child.
func (p *setPass) announce(status *v1alpha1.ApplicationSetStatus, changed bool) {
	var done []string
	for verb, names := range map[string][]string{"created": p.created, "updated": p.updated, "deleted": p.deleted} {
		if len(names) > 0 {
			done = append(done, verb+" "+guard.Names(names))
		}
	}
	if slices.Sort(done); len(done) > 0 {
		p.events.Event(p.set, corev1.EventTypeNormal, "ApplicationsChanged", "Applications: "+strings.Join(done, "; "))
		p.log.Info("Changed a set's Applications", "applicationset", p.name.String(), "changes", done)
	}
	for _, condition := range status.Conditions {
		isTrouble := condition.Status == metav1.ConditionTrue && (condition.Type == v1alpha1.ConditionErrorOccurred || condition.Type == v1alpha1.ConditionDeletionHeld)
		isKnown := slices.ContainsFunc(p.set.Status.Conditions, func(old v1alpha1.ApplicationSetCondition) bool { return old.Message == condition.Message })
		if isTrouble && !isKnown {
			p.events.Event(p.set, corev1.EventTypeWarning, cmp.Or(condition.Reason, condition.Type), condition.Message)
		}
	}
	// A restart alone does not repeat a warning.
	warnings := p.record.children.Warnings
	if len(warnings) > 0 && !slices.Equal(warnings, p.record.warnings) && (changed || p.record.warnings != nil) {
		p.events.Event(p.set, corev1.EventTypeWarning, "Suspicious", shorten(settings.DisplayURL(strings.Join(warnings, "; "))))
	}
	p.record.warnings = append([]string{}, warnings...)
}
