package controllers

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

const maxListedChildren = 5000

func (setKind) conclude(ctx context.Context, p *parentPass) error {
	before := &p.object.(*v1alpha1.ApplicationSet).Status
	var rollout children.Rollout
	if len(p.parent.Steps) > 0 {
		rollout = p.roll(ctx, before.ApplicationStatus)
	}
	status := p.setStatus(before, rollout)
	return p.storeStatus(ctx, before, status, status.ResourcesCount != before.ResourcesCount || !equality.Semantic.DeepEqual(status.Conditions, before.Conditions))
}

func (p *parentPass) setStatus(before *v1alpha1.ApplicationSetStatus, rollout children.Rollout) *v1alpha1.ApplicationSetStatus {
	status := &v1alpha1.ApplicationSetStatus{
		Conditions: p.setConditions(before.Conditions, rollout.Step), Health: v1alpha1.HealthStatus{Status: v1alpha1.HealthHealthy},
		ApplicationStatus: rollout.Statuses[:min(len(rollout.Statuses), maxListedChildren)],
	}
	switch {
	case len(p.failures) > 0:
		status.Health = v1alpha1.HealthStatus{Status: v1alpha1.HealthDegraded, Message: summarize(p.failures)}
	case rollout.Step > 0:
		status.Health = v1alpha1.HealthStatus{Status: v1alpha1.HealthProgressing, Message: rolloutMessage(rollout.Step)}
	case p.hold.Outcome == guard.Hold:
		status.Health.Message = shorten(p.hold.Message)
	}
	for _, child := range children.Sorted(p.existing) {
		if !p.parent.Owns(child) {
			continue
		}
		if status.ResourcesCount++; status.ResourcesCount > maxListedChildren {
			continue
		}
		entry := v1alpha1.ResourceStatus{
			Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version, Kind: v1alpha1.KindApplication,
			Namespace: child.Namespace, Name: child.Name, Status: child.Status.Sync.Status,
		}
		if child.Status.Health.Status != "" {
			entry.Health = &v1alpha1.HealthStatus{Status: child.Status.Health.Status}
		}
		status.Resources = append(status.Resources, entry)
	}
	return status
}

func rolloutMessage(step int) string { return fmt.Sprintf("The rollout is at step %d", step) }

func (p *parentPass) setConditions(before []v1alpha1.ApplicationSetCondition, step int) []v1alpha1.ApplicationSetCondition {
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
	if step > 0 {
		conditions = append(conditions, v1alpha1.ApplicationSetCondition{
			Type: v1alpha1.ConditionRolloutProgressing, Status: yes, Reason: v1alpha1.ReasonModified, Message: rolloutMessage(step),
		})
	} else if len(p.parent.Steps) > 0 {
		conditions = append(conditions, v1alpha1.ApplicationSetCondition{
			Type: v1alpha1.ConditionRolloutProgressing, Status: no, Reason: v1alpha1.ReasonRolloutComplete, Message: "Every step is Healthy",
		})
	}
	if p.hold.Outcome == guard.Hold {
		held := v1alpha1.ApplicationSetCondition{Type: v1alpha1.ConditionDeletionHeld, Status: yes, Reason: p.hold.Guard, Message: shorten(p.hold.Message)}
		conditions = slices.Insert(conditions, 0, held)
	}
	for i := range conditions {
		since := new(metav1.Now().Rfc3339Copy())
		for _, old := range before {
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
