package parent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// A source's lists of apps, failures and warnings stop at these sizes, which keeps its status under 256 KiB.
const (
	maxAppListBytes     = 80 << 10
	maxFailureListBytes = 40 << 10
	maxWarningListBytes = 40 << 10
)

// Sources is the Kind of AppsSources.
type Sources struct{}

// GroupVersionKind implements Kind.
func (Sources) GroupVersionKind() schema.GroupVersionKind {
	return flotilla.GroupVersion.WithKind(flotilla.KindAppsSource)
}

func (Sources) finalizers(client.Object) []string { return []string{v1alpha1.FinalizerChildren} }

func (Sources) pollPeriod(client.Object) time.Duration { return 0 }

func (Sources) generate(ctx context.Context, r *Reconciler, record *record) *desired.Children {
	source := record.object.(*flotilla.AppsSource)
	namespace := source.Namespace
	existing := discovery.Existing{
		Named: func(name string) *v1alpha1.Application {
			return r.Plane.App(types.NamespacedName{Namespace: namespace, Name: name})
		},
		Children: r.Plane.ChildrenOf(source),
	}
	found, _ := desired.Discover(ctx, source, r.World(), existing)
	return found
}

func (Sources) conclude(ctx context.Context, p *pass) error {
	source := p.record.object.(*flotilla.AppsSource)
	before := &source.Status
	own := p.ownChildren()
	status := &flotilla.AppsSourceStatus{
		ObservedGeneration: source.Generation,
		Conditions:         p.sourceConditions(source),
		Health:             sourceHealth(own),
		Warnings:           firstWarnings(p.wanted.Warnings),
	}
	addChildren(status, own)
	addFailures(status, p.failures)
	_, held := p.removal.Held()
	if held != "" && status.Health.Status != v1alpha1.HealthDegraded {
		status.Health.Message = journal.Shorten(held)
	}

	urgent := status.ResourcesCount != before.ResourcesCount ||
		status.Proposed != before.Proposed ||
		!slices.Equal(status.Warnings, before.Warnings) ||
		!equality.Semantic.DeepEqual(status.Conditions, before.Conditions)
	p.announce(urgent)
	if equality.Semantic.DeepEqual(status, before) {
		return nil
	}
	return p.storeStatus(ctx, status, urgent)
}

func (Sources) patchStatus(ctx context.Context, p *pass, patch []byte) (client.Object, error) {
	reply := &flotilla.AppsSource{ObjectMeta: metav1.ObjectMeta{Namespace: p.name.Name.Namespace, Name: p.name.Name.Name}}
	return reply, p.Client.Status().Patch(ctx, reply, client.RawPatch(types.JSONPatchType, patch))
}

func isProposed(child *v1alpha1.Application) bool {
	return child.Annotations[flotilla.AnnotationProposed] != ""
}

// sourceHealth leaves out the proposed children, because nobody has asked for them to run.
func sourceHealth(own []*v1alpha1.Application) v1alpha1.HealthStatus {
	accepted := slices.DeleteFunc(slices.Clone(own), isProposed)
	return childrenHealth(accepted)
}

func firstWarnings(warnings []string) []string {
	var first []string
	room := maxWarningListBytes
	for _, warning := range warnings {
		if room <= 0 {
			break
		}
		message := journal.Shorten(settings.DisplayURL(warning))
		first = append(first, message)
		room -= encodedSize(message)
	}
	return first
}

func addChildren(status *flotilla.AppsSourceStatus, own []*v1alpha1.Application) {
	status.ResourcesCount = int64(len(own))
	room := maxAppListBytes
	for _, child := range own {
		if child.Status.Sync.Status == v1alpha1.SyncStatusSynced {
			status.Synced++
		}
		if health.OfApplication(child).Status == v1alpha1.HealthHealthy {
			status.Healthy++
		}
		if isProposed(child) {
			status.Proposed++
		}

		sources := child.Spec.AllSources()
		if room > 0 && len(sources) > 0 {
			found := flotilla.FoundApp{Name: child.Name, Path: journal.Shorten(sources[0].Path)}
			status.Apps = append(status.Apps, found)
			room -= encodedSize(found)
		}
	}
}

func addFailures(status *flotilla.AppsSourceStatus, failures []desired.Failure) {
	if len(failures) == 0 {
		return
	}
	status.Failed = int64(len(failures))
	status.Health = v1alpha1.HealthStatus{Status: v1alpha1.HealthDegraded, Message: summarize(failures)}
	room := maxFailureListBytes
	for _, failure := range failures {
		if room <= 0 {
			return
		}
		message := summarize([]desired.Failure{failure})
		status.Failures = append(status.Failures, message)
		room -= encodedSize(message)
	}
}

func encodedSize(value any) int {
	encoded, _ := json.Marshal(value) // Strings always encode.
	return len(encoded)
}

func (p *pass) sourceConditions(source *flotilla.AppsSource) []metav1.Condition {
	conditions := slices.Clone(source.Status.Conditions)
	set := func(conditionType string, status metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&conditions, metav1.Condition{
			Type:               conditionType,
			Status:             status,
			Reason:             reason,
			Message:            message,
			ObservedGeneration: source.Generation,
			LastTransitionTime: metav1.Now().Rfc3339Copy(),
		})
	}

	if len(p.failures) > 0 {
		set(flotilla.ConditionReady, metav1.ConditionFalse, p.failures[0].Reason, summarize(p.failures))
		set(v1alpha1.ConditionErrorOccurred, metav1.ConditionTrue, p.failures[0].Reason, summarize(p.failures))
	} else {
		message := fmt.Sprintf("Found %d apps", len(p.wanted.Applications))
		if len(p.wanted.Applications) == 0 {
			message += ": run flotilla discover to see why each folder was passed over"
		}
		set(flotilla.ConditionReady, metav1.ConditionTrue, "Discovered", message)
		set(v1alpha1.ConditionErrorOccurred, metav1.ConditionFalse, "Discovered", message)
	}

	if reason, held := p.removal.Held(); held != "" {
		set(v1alpha1.ConditionDeletionHeld, metav1.ConditionTrue, reason, journal.Shorten(held))
	} else {
		meta.RemoveStatusCondition(&conditions, v1alpha1.ConditionDeletionHeld)
	}
	for _, warning := range p.deliveryWarnings() {
		if warning.message != "" {
			set(warning.conditionType, metav1.ConditionTrue, reasonNotDelivered, warning.message)
		} else {
			meta.RemoveStatusCondition(&conditions, warning.conditionType)
		}
	}
	return conditions
}
