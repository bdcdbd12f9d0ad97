package parent

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/notify"
)

const reasonNotDelivered = "NotDelivered"

// deliveryWarning is a condition about what a parent tells the outside. It has no message if all is well.
type deliveryWarning struct{ conditionType, message string }

func (p *pass) deliveryWarnings() []deliveryWarning {
	return []deliveryWarning{
		{v1alpha1.ConditionNotificationWarning, journal.Shorten(p.Notifier.Trouble(p.subjectOf(p.record)))},
		{v1alpha1.ConditionCommitStatusWarning, journal.Shorten(p.commitTrouble)},
	}
}

func (r *Reconciler) subjectOf(record *record) notify.Subject {
	return notify.Subject{Kind: r.Kind.GroupVersionKind().Kind, Object: record.object}
}

// notify runs the triggers on a parent whose status is stored. Its annotations take a write of their own.
func (r *Reconciler) notify(ctx context.Context, record *record, requeue *controlplane.Requeue) error {
	recorded := r.Notifier.Record(r.subjectOf(record))
	if recorded.Again > 0 {
		requeue.Within(recorded.Again)
	}
	_, err := r.storeAnnotations(ctx, record, recorded.Annotations)
	if apierrors.IsConflict(err) {
		requeue.Within(shortDelay)
		return nil
	}
	if err != nil {
		return client.IgnoreNotFound(fmt.Errorf("cannot store its notifications: %w", err))
	}
	r.Notifier.Offer(r.subjectOf(record))
	return nil
}
