package parent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/journal"
)

const maxListedChildren = 5000

// Sets is the Kind of ApplicationSets.
type Sets struct{}

// GroupVersionKind implements Kind.
func (Sets) GroupVersionKind() schema.GroupVersionKind {
	return v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplicationSet)
}

// finalizers uses Argo CD's name, which Argo CD removes too, so that a set can be moved back to it.
func (Sets) finalizers(parent client.Object) []string {
	if desired.PlacesChildren(parent.(*v1alpha1.ApplicationSet)) {
		return []string{v1alpha1.FinalizerResources, v1alpha1.FinalizerChildren}
	}
	return []string{v1alpha1.FinalizerResources}
}

func (Sets) generate(ctx context.Context, r *Reconciler, record *record) *desired.Children {
	return desired.Regenerate(ctx, record.object.(*v1alpha1.ApplicationSet), r.World(), record.generated.Load())
}

func (Sets) pollPeriod(parent client.Object) time.Duration {
	return shortestRequeue(parent.(*v1alpha1.ApplicationSet).Spec.Generators)
}

func shortestRequeue(generators []v1alpha1.Generator) time.Duration {
	var shortest time.Duration
	for _, generator := range generators {
		var period time.Duration
		switch {
		case generator.Git != nil:
			period = desired.Seconds(generator.Git.RequeueAfterSeconds, 0)
		case generator.Matrix != nil:
			period = shortestRequeue(generator.Matrix.Generators)
		case generator.Merge != nil:
			period = shortestRequeue(generator.Merge.Generators)
		}
		if period > 0 && (shortest == 0 || period < shortest) {
			shortest = period
		}
	}
	return shortest
}

func (Sets) conclude(ctx context.Context, p *pass) error {
	before := &p.record.object.(*v1alpha1.ApplicationSet).Status
	var rollout children.Rollout
	if len(p.rules.Steps) > 0 {
		rollout = p.roll(ctx, before.ApplicationStatus)
	}
	own := p.ownChildren()
	status := &v1alpha1.ApplicationSetStatus{
		Conditions:        keepTransitionTimes(p.setConditions(rollout.Step), before.Conditions),
		Health:            p.setHealth(rollout.Step, own),
		ApplicationStatus: rollout.Statuses[:min(len(rollout.Statuses), maxListedChildren)],
	}
	status.ResourcesCount = int64(len(own))
	listed := own[:min(len(own), maxListedChildren)]
	status.Resources = slices.Grow(status.Resources, len(listed))
	for _, child := range listed {
		status.Resources = append(status.Resources, childStatus(child))
	}

	urgent := status.ResourcesCount != before.ResourcesCount || !equality.Semantic.DeepEqual(status.Conditions, before.Conditions)
	p.announce(urgent)
	if equality.Semantic.DeepEqual(status, before) {
		return nil
	}
	return p.storeStatus(ctx, status, urgent)
}

func (Sets) patchStatus(ctx context.Context, p *pass, patch []byte) (client.Object, error) {
	return p.Writer.PatchSetStatus(ctx, p.name.Name, patch)
}

func childStatus(child *v1alpha1.Application) v1alpha1.ResourceStatus {
	entry := v1alpha1.ResourceStatus{
		Group:     v1alpha1.GroupVersion.Group,
		Version:   v1alpha1.GroupVersion.Version,
		Kind:      v1alpha1.KindApplication,
		Namespace: child.Namespace,
		Name:      child.Name,
		Status:    child.Status.Sync.Status,
	}
	code := child.Status.Health.Status
	if health.OfApplication(child).Status == v1alpha1.HealthDegraded {
		code = v1alpha1.HealthDegraded
	}
	if code != "" {
		entry.Health = &v1alpha1.HealthStatus{Status: code}
	}
	return entry
}

func (p *pass) setHealth(step int, own []*v1alpha1.Application) v1alpha1.HealthStatus {
	worst := childrenHealth(own)
	_, held := p.removal.Held()
	switch {
	case len(p.failures) > 0:
		return v1alpha1.HealthStatus{Status: v1alpha1.HealthDegraded, Message: summarize(p.failures)}
	case worst.Status == v1alpha1.HealthDegraded:
		return worst
	case step > 0:
		return v1alpha1.HealthStatus{Status: v1alpha1.HealthProgressing, Message: rolloutMessage(step)}
	case held != "":
		worst.Message = journal.Shorten(held)
	}
	return worst
}

func rolloutMessage(step int) string { return fmt.Sprintf("The rollout is at step %d", step) }

// setConditions puts a hold first, because kubectl shows only the first condition.
func (p *pass) setConditions(step int) []v1alpha1.ApplicationSetCondition {
	var conditions []v1alpha1.ApplicationSetCondition
	add := func(conditionType string, status metav1.ConditionStatus, reason, message string) {
		conditions = append(conditions, v1alpha1.ApplicationSetCondition{Type: conditionType, Status: status, Reason: reason, Message: message})
	}
	if reason, held := p.removal.Held(); held != "" {
		add(v1alpha1.ConditionDeletionHeld, metav1.ConditionTrue, reason, journal.Shorten(held))
	}

	const upToDate = "All Applications have been generated"
	const generated = "Every generator gave its rows"
	if len(p.failures) == 0 {
		add(v1alpha1.ConditionErrorOccurred, metav1.ConditionFalse, v1alpha1.ReasonUpToDate, upToDate)
		add(v1alpha1.ConditionParametersGenerated, metav1.ConditionTrue, v1alpha1.ReasonParametersGenerated, generated)
		add(v1alpha1.ConditionResourcesUpToDate, metav1.ConditionTrue, v1alpha1.ReasonUpToDate, upToDate)
	} else {
		reason := p.failures[0].Reason
		message := summarize(p.failures)
		add(v1alpha1.ConditionErrorOccurred, metav1.ConditionTrue, reason, message)
		if reason == v1alpha1.ReasonGenerationError || reason == v1alpha1.ReasonRenderTemplateError {
			add(v1alpha1.ConditionParametersGenerated, metav1.ConditionFalse, v1alpha1.ReasonErrorOccurred, message)
		} else {
			add(v1alpha1.ConditionParametersGenerated, metav1.ConditionTrue, v1alpha1.ReasonParametersGenerated, generated)
		}
		add(v1alpha1.ConditionResourcesUpToDate, metav1.ConditionFalse, v1alpha1.ReasonErrorOccurred, message)
	}

	if step > 0 {
		add(v1alpha1.ConditionRolloutProgressing, metav1.ConditionTrue, v1alpha1.ReasonModified, rolloutMessage(step))
	} else if len(p.rules.Steps) > 0 {
		add(v1alpha1.ConditionRolloutProgressing, metav1.ConditionFalse, v1alpha1.ReasonRolloutComplete, "Every step is Healthy")
	}
	for _, warning := range p.deliveryWarnings() {
		if warning.message != "" {
			add(warning.conditionType, metav1.ConditionTrue, reasonNotDelivered, warning.message)
		}
	}
	return conditions
}

// keepTransitionTimes dates each condition now, unless it is the same as before.
func keepTransitionTimes(conditions, before []v1alpha1.ApplicationSetCondition) []v1alpha1.ApplicationSetCondition {
	for i, condition := range conditions {
		conditions[i].LastTransitionTime = new(metav1.Now().Rfc3339Copy())
		for _, old := range before {
			since := old.LastTransitionTime
			old.LastTransitionTime = nil
			if since != nil && old == condition {
				conditions[i].LastTransitionTime = since
			}
		}
	}
	return conditions
}
