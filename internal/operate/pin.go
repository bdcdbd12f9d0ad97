package operate

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
)

// PinOf describes an app's pin. It is empty if the app has none, or one that cannot be read, which is an error condition.
func PinOf(app *v1alpha1.Application) string {
	pin, _ := v1alpha1.ReadPin(app)
	if pin == nil {
		return ""
	}
	pin.Revisions = []string{ShortRevisions("", pin.Revisions)}
	return change.Printable(pin.Message())
}

// needsPin is true of an app whose rollback something would undo: its own automation, its set's rollout, or an earlier pin.
func needsPin(app *v1alpha1.Application) bool {
	return app.Spec.Automated() != nil || isGenerated(app) || v1alpha1.IsPinned(app)
}

func isGenerated(app *v1alpha1.Application) bool {
	return metav1.GetControllerOf(app) != nil || app.Labels[v1alpha1.LabelParentUID] != ""
}

// isRolledOut is true of a child that has been synced with no person asking, as in a RollingSync.
func isRolledOut(app *v1alpha1.Application) bool {
	wasAutomated := func(entry v1alpha1.RevisionHistory) bool { return entry.InitiatedBy.Automated }
	return isGenerated(app) && slices.ContainsFunc(app.Status.History, wasAutomated)
}

// Unpin returns an app to its spec's sources. It reports whether the app was pinned.
func (c *Client) Unpin(ctx context.Context, name types.NamespacedName) (bool, error) {
	app, err := c.App(ctx, name)
	if err != nil || !v1alpha1.IsPinned(app) {
		return false, err
	}
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationPin: nil}
	if err := c.patch(ctx, v1alpha1.KindApplication, name, patch); err != nil {
		return false, fmt.Errorf("cannot unpin %s: %w", name, err)
	}
	return true, nil
}
