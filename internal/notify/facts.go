package notify

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// Subject is an Application, a set or a source, with what its notifications depend on.
type Subject struct {
	Kind string
	// Object must not be changed once it has been passed to Offer.
	Object metav1.Object
	// Projects starts with an Application's own, and goes on with its ancestors.
	Projects []*v1alpha1.AppProject
	// Parent is the set or the source of an Application, if it has one.
	Parent metav1.Object
	// Open reads one of an Application's sources. It is nil for a set or a source.
	Open Opener
}

func (s Subject) String() string {
	return s.Kind + " " + s.Object.GetNamespace() + "/" + s.Object.GetName()
}

func (s Subject) app() *v1alpha1.Application {
	app, _ := s.Object.(*v1alpha1.Application)
	return app
}

// facts is what only Flotilla knows about a subject. Triggers and templates have it as the variable flotilla.
type facts struct {
	subject Subject
	repo    repository
}

func (f *facts) variables() map[string]any {
	return map[string]any{
		"isWholeSync":  f.isWholeSync(),
		"syncFailed":   f.condition(v1alpha1.ConditionSyncError) != "" || f.failure() != "",
		"failure":      f.failure(),
		"deletionHeld": f.deletionHeld(),
		"holdDigest":   f.holdDigest(),
		"proposed":     f.proposed(),
		"pinned":       f.pinned(),
		"pinnedSince":  f.pinnedSince(),
		"promotable":   f.promotable(),
		"promoted":     f.promoted(),
	}
}

// condition gives the message of one that holds, in any of the three kinds.
func (f *facts) condition(conditionType string) string {
	switch object := f.subject.Object.(type) {
	case *v1alpha1.Application:
		for _, c := range object.Status.Conditions {
			if c.Type == conditionType {
				return c.Message
			}
		}
	case *v1alpha1.ApplicationSet:
		for _, c := range object.Status.Conditions {
			if c.Type == conditionType && c.Status == metav1.ConditionTrue {
				return c.Message
			}
		}
	case *flotilla.AppsSource:
		if meta.IsStatusConditionTrue(object.Status.Conditions, conditionType) {
			return meta.FindStatusCondition(object.Status.Conditions, conditionType).Message
		}
	}
	return ""
}

func (f *facts) failure() string {
	app := f.subject.app()
	if app == nil {
		return f.condition(v1alpha1.ConditionErrorOccurred)
	}
	for _, c := range app.Status.Conditions {
		if c.IsError() {
			return c.Message
		}
	}
	return ""
}

func (f *facts) operation() *v1alpha1.OperationState {
	app := f.subject.app()
	if app == nil || app.Status.OperationState == nil {
		return &v1alpha1.OperationState{}
	}
	return app.Status.OperationState
}

func (f *facts) isWholeSync() bool {
	sync := f.operation().Operation.Sync
	return sync != nil && !sync.DryRun && len(sync.Resources) == 0
}

func (f *facts) operationMessage() string { return f.operation().Message }

func (f *facts) revisions() []string {
	result := cmp.Or(f.operation().SyncResult, &v1alpha1.SyncOperationResult{})
	return v1alpha1.RevisionList(result.Revision, result.Revisions)
}

func (f *facts) healthMessage() string {
	if app := f.subject.app(); app != nil {
		return app.Status.Health.Message
	}
	return ""
}

func (f *facts) deletionHeld() string { return f.condition(v1alpha1.ConditionDeletionHeld) }

// holdDigest is empty for a hold that no approval lifts.
func (f *facts) holdDigest() string {
	return cmp.Or(guard.ReadHold(f.subject.Object.GetAnnotations()), &guard.HeldDeletion{}).Digest
}

func (f *facts) proposed() string {
	return f.subject.Object.GetAnnotations()[flotilla.AnnotationProposed]
}

func (f *facts) pinned() string { return f.condition(v1alpha1.ConditionPinned) }

func (f *facts) pinnedSince() string {
	if f.subject.app() == nil {
		return ""
	}
	pin, _ := v1alpha1.ReadPin(f.subject.app()) // One that cannot be read has no condition Pinned.
	if pin == nil {
		return ""
	}
	return fmt.Sprint(pin.Revisions, " ", pin.Since.UTC().Format(time.RFC3339))
}

func (f *facts) promotionWait() string { return f.condition(flotilla.ConditionPromotionPending) }

// promotable names what waits for a person's promotion.
func (f *facts) promotable() string {
	candidate := promotion.Read(f.subject.Object).Promotable()
	if candidate == nil || !candidate.Proven {
		return ""
	}
	return cmp.Or(candidate.Revision, "removal at "+candidate.Removal)
}

// promoted is the commit of a follower's last sync, once that has deployed what was promoted.
func (f *facts) promoted() string {
	current := promotion.Read(f.subject.Object).Current
	revisions := f.revisions()
	hasSynced := f.isWholeSync() && f.operation().Phase == v1alpha1.OperationSucceeded && len(revisions) == 1
	if current == nil || !hasSynced || revisions[0] != current.Revision {
		return ""
	}
	return current.Revision
}
