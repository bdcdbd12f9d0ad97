package application

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// subjectOf takes the app as it is, or is about to be, stored.
func (r *Reconciler) subjectOf(ctx context.Context, app *v1alpha1.Application) notify.Subject {
	subject := notify.Subject{
		Kind:     v1alpha1.KindApplication,
		Object:   app,
		Projects: tenancy.WithAncestors(app.Spec.ProjectName(), r.Plane),
	}
	if name, hasParent := r.Plane.ParentOf(app); hasParent {
		if parent := r.Plane.Parent(name); parent != nil {
			subject.Parent = parent
		}
	}
	// A message may be sent long after this reconcile has ended.
	subject.Open = notify.OpenerFor(context.WithoutCancel(ctx), r.Hub, func() (*tenancy.Project, error) {
		project, err := tenancy.Resolve(app.Spec.ProjectName(), r.Plane, r.Plane.Settings())
		if err != nil {
			return nil, err
		}
		return project, project.CheckTenant(app)
	})
	// A team could otherwise alert those who subscribe to a project that is not its own.
	if app.Namespace != r.Plane.Namespace() && slices.ContainsFunc(subject.Projects, hasSubscribers) && !r.mayUseProject(app) {
		subject.Projects = nil
	}
	return subject
}

func hasSubscribers(project *v1alpha1.AppProject) bool { return notify.SubscriptionsOn(project) != nil }

func (r *Reconciler) mayUseProject(app *v1alpha1.Application) bool {
	project, err := tenancy.Resolve(app.Spec.ProjectName(), r.Plane, r.Plane.Settings())
	return err == nil && project.CheckTenant(app) == nil
}

// recordNotifications puts what is due into the annotations that are stored with a status, so that a crash can lose neither alone.
func (p *pass) recordNotifications(ctx context.Context, after v1alpha1.Application) {
	// An app that is deleted only to be made again has no news.
	if p.Plane.IsRestoring(p.name) {
		return
	}
	after.Annotations = p.app.Annotations
	recorded := p.Notifier.Record(p.subjectOf(ctx, &after))
	p.app.Annotations = recorded.Annotations
	if recorded.Again > 0 {
		p.requeue.Within(recorded.Again)
	}
}

// offerNotifications passes on the outbox as it is stored.
func (p *pass) offerNotifications(ctx context.Context) {
	if p.stored.Annotations[v1alpha1.AnnotationOutbox] != "" || p.Notifier.HasQueued(p.stored.UID) {
		p.Notifier.Offer(p.subjectOf(ctx, p.stored))
	}
}

// Acknowledge takes the messages that have been delivered out of an app's outbox. It does not go through
// the queue, which may be long, because a crash meanwhile would send them again. It waits for a reconcile that is under way.
func (r *Reconciler) Acknowledge(ctx context.Context, name types.NamespacedName) {
	found, isKnown := r.records.Load(name)
	if !isKnown {
		return
	}
	record := found.(*record)
	record.mu.Lock()
	defer record.mu.Unlock()
	stored := r.newest(name, record)
	if record.retired || stored == nil || stored.UID != record.uid || controlplane.IsSummary(stored) {
		return
	}

	p := r.newBarePass(record, stored)
	p.recordNotifications(ctx, *stored)
	if len(p.metadataChanges()) == 0 {
		return
	}
	err := p.saveMetadata(ctx)
	if err != nil && !errors.Is(err, errConflict) {
		p.log.Warn("Cannot note that a notification was delivered", err.Error())
	}
	// Its condition may have to go, and a rollout trusts only what a reconcile has said about the newest version.
	r.Wake(name)
}
