package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/health"
)

// Each of a source's two lists stays under this, and so its status under 256 KiB.
const maxListBytes = 80 << 10

// sourceKind is the parentKind of AppsSources.
type sourceKind struct{ in *instance }

func (sourceKind) kind() string                           { return flotilla.KindAppsSource }
func (sourceKind) finalizers(client.Object) []string      { return nil }
func (sourceKind) pollPeriod(client.Object) time.Duration { return 0 }

func (k sourceKind) get(name types.NamespacedName) client.Object {
	if source := k.in.plane.sources.get(name); source != nil {
		return source
	}
	return nil
}

func (k sourceKind) describe(object client.Object) children.Parent {
	return k.in.newParent(object, flotilla.GroupVersion.WithKind(k.kind()))
}

func (k sourceKind) generate(ctx context.Context, p *parentPass, world desired.World) *desired.Children {
	found, _ := desired.Discover(ctx, p.object.(*flotilla.AppsSource), world, func(name string) *v1alpha1.Application {
		return k.in.plane.app(types.NamespacedName{Namespace: p.name.Namespace, Name: name})
	})
	return found
}

func (sourceKind) conclude(ctx context.Context, p *parentPass) error {
	before := &p.object.(*flotilla.AppsSource).Status
	status := p.sourceStatus()
	status.Conditions = p.sourceConditions(slices.Clone(before.Conditions))
	return p.storeStatus(ctx, before, status, status.ResourcesCount != before.ResourcesCount || !equality.Semantic.DeepEqual(status.Conditions, before.Conditions))
}

func (p *parentPass) sourceStatus() *flotilla.AppsSourceStatus {
	status := &flotilla.AppsSourceStatus{ObservedGeneration: p.object.GetGeneration(), Failed: int64(len(p.failures))}
	status.Health.Status = v1alpha1.HealthHealthy
	room := maxListBytes
	for _, child := range slices.DeleteFunc(children.Sorted(p.existing), func(app *v1alpha1.Application) bool { return !p.parent.Owns(app) }) {
		if status.ResourcesCount++; child.Status.Sync.Status == v1alpha1.SyncStatusSynced {
			status.Synced++
		}
		code := health.OfChild(child.Status.Health.Status)
		if code == v1alpha1.HealthHealthy {
			status.Healthy++
		} else if health.Worse(status.Health.Status, code) != status.Health.Status {
			status.Health = v1alpha1.HealthStatus{Status: code, Message: fmt.Sprintf("%s is %s", child.Name, code)}
		}
		if sources := child.Spec.AllSources(); room > 0 && len(sources) > 0 {
			found := flotilla.FoundApp{Name: child.Name, Path: shorten(sources[0].Path)}
			status.Apps, room = append(status.Apps, found), room-len(encode(found))
		}
	}
	for i, room := 0, maxListBytes/2; i < len(p.failures) && room > 0; i++ {
		message := summarize(p.failures[i : i+1])
		status.Failures, room = append(status.Failures, message), room-len(encode(message))
	}
	if len(p.failures) > 0 {
		status.Health = v1alpha1.HealthStatus{Status: v1alpha1.HealthDegraded, Message: summarize(p.failures)}
	} else if p.hold.Outcome == guard.Hold {
		status.Health.Message = shorten(p.hold.Message)
	}
	return status
}

func (p *parentPass) sourceConditions(conditions []metav1.Condition) []metav1.Condition {
	set := func(kind string, status metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&conditions, metav1.Condition{
			Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: p.object.GetGeneration(), LastTransitionTime: metav1.Now().Rfc3339Copy(),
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
	if p.hold.Outcome == guard.Hold {
		set(v1alpha1.ConditionDeletionHeld, metav1.ConditionTrue, p.hold.Guard, shorten(p.hold.Message))
	} else {
		meta.RemoveStatusCondition(&conditions, v1alpha1.ConditionDeletionHeld)
	}
	return conditions
}
