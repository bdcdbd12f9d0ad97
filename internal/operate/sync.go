package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// requestInfo names the entry in an operation's info by which a caller knows its own operation.
const requestInfo = "Requested at version"

// SyncRequest is what a person asks to have synced.
type SyncRequest struct {
	v1alpha1.SyncOperation
	// Only, if it is given, narrows the sync to the objects that it picks.
	Only []ObjectPattern
	// Reason is recorded in the pin, if the sync makes one.
	Reason         string
	OverruleFreeze bool
	// Compared are the revisions that the app's status shows, and a person has seen. The sync is then of those, and pins nothing.
	Compared []string
}

// Sync asks for an operation. Its result identifies that operation to Outcome.
// A sync of an older revision pins an automated app, whose automation would otherwise undo it.
func (c *Client) Sync(ctx context.Context, name types.NamespacedName, request SyncRequest) (v1alpha1.Info, error) {
	return c.requestSync(ctx, name, func(app *v1alpha1.Application) (*v1alpha1.Operation, error) {
		if app.Operation != nil {
			return nil, errSyncUnderWay(name)
		}
		if request.Revision != "" && app.Spec.HasMultipleSources() {
			return nil, fmt.Errorf("%s has several sources, so one revision cannot say what to sync: use flotilla app rollback", name)
		}
		pins := request.Revision != "" && (app.Spec.Automated() != nil || isRolledOut(app) || v1alpha1.IsPinned(app))
		if pins && len(request.Only) > 0 && !request.DryRun {
			return nil, fmt.Errorf("%s would not keep some of its objects at another revision: sync all of it, or leave the revision out", name)
		}
		selected, err := selectObjects(app, request.Only)
		request.Resources = selected
		operation := request.operation(pins)
		if app.Spec.HasMultipleSources() && len(request.Compared) > 0 {
			operation.Sync.Revisions = request.Compared
		} else if len(request.Compared) > 0 {
			operation.Sync.Revision = request.Compared[0]
		}
		return operation, err
	})
}

// Rollback is Sync to an entry of the history. With no id, that is the version before the current one.
// It takes the place of an automated sync, which in an incident is often stuck.
// One that overrules a freeze replaces any sync, since the freeze may be what holds that.
func (c *Client) Rollback(ctx context.Context, name types.NamespacedName, id *int64, request SyncRequest) (v1alpha1.Info, error) {
	return c.requestSync(ctx, name, func(app *v1alpha1.Application) (*v1alpha1.Operation, error) {
		mayReplace := app.Operation != nil && !request.DryRun && (app.Operation.InitiatedBy.Automated || request.OverruleFreeze)
		if app.Operation != nil && !mayReplace {
			return nil, errSyncUnderWay(name)
		}
		past := FindPastSync(app, id)
		if past == nil && id == nil {
			return nil, fmt.Errorf("the history of %s has no version before the current one: name a commit with flotilla app sync --revision", name)
		}
		if past == nil {
			return nil, errNoSuchEntry(name, *id, app.Status.History)
		}
		if len(v1alpha1.RevisionList(past.Revision, past.Revisions)) == 0 {
			return nil, fmt.Errorf("the sync %d of %s was of no revision: choose another in flotilla app history", past.ID, name)
		}
		request.Revision = past.Revision
		request.Revisions = past.Revisions
		request.Source = past.Source
		request.Sources = past.Sources
		operation := request.operation(needsPin(app))
		operation.Info = append(operation.Info, v1alpha1.Info{Name: v1alpha1.InfoRollback, Value: strconv.FormatInt(past.ID, 10)})
		return operation, nil
	})
}

func (r SyncRequest) operation(pins bool) *v1alpha1.Operation {
	operation := &v1alpha1.Operation{Sync: &r.SyncOperation}
	if pins {
		operation.Info = append(operation.Info, v1alpha1.Info{Name: v1alpha1.InfoPin, Value: r.Reason})
	}
	if r.OverruleFreeze {
		operation.Info = append(operation.Info, v1alpha1.Info{Name: v1alpha1.InfoOverrulesFreeze, Value: "true"})
	}
	return operation
}

func errSyncUnderWay(name types.NamespacedName) error {
	return fmt.Errorf("%s has a sync under way: run flotilla app wait --operation first", name)
}

// FindPastSync gives an entry of the history, or with no id the version before the current one. It returns nil if there is none.
func FindPastSync(app *v1alpha1.Application, id *int64) *v1alpha1.RevisionHistory {
	history := app.Status.History
	i := positionToGoBackTo(app)
	if id != nil {
		i = slices.IndexFunc(history, func(entry v1alpha1.RevisionHistory) bool { return entry.ID == *id })
	}
	if i < 0 {
		return nil
	}
	return &history[i]
}

// positionToGoBackTo finds the entry of the history before the current version. The history has only syncs that succeeded.
func positionToGoBackTo(app *v1alpha1.Application) int {
	newest := len(app.Status.History) - 1
	last := engine.LastAttempt(app)
	if last == nil || last.Outcome == engine.Succeeded || last.Outcome == engine.Superseded {
		// A sync of chosen objects is no attempt, but has moved them on from the newest entry.
		if PartialSync(app) != nil && !v1alpha1.IsPinned(app) {
			return newest
		}
		return positionBeforeCurrent(app)
	}
	for i, entry := range slices.Backward(app.Status.History) {
		switch {
		case !last.WasOf(entry):
		case i == newest && !v1alpha1.IsPinned(app):
			// The current version was only synced again.
			return positionBeforeCurrent(app)
		default:
			// A rollback has failed, and this is another try of it.
			return i
		}
	}
	return newest
}

// positionBeforeCurrent passes over the entries that only synced the current version again. It is negative if there is no other.
func positionBeforeCurrent(app *v1alpha1.Application) int {
	history := app.Status.History
	i := len(history) - 1
	if i < 0 {
		return i
	}
	current := history[i]
	isCurrent := func(entry v1alpha1.RevisionHistory) bool {
		sameRevisions := entry.Revision == current.Revision && slices.Equal(entry.Revisions, current.Revisions)
		return sameRevisions && equality.Semantic.DeepEqual(entry.Source, current.Source) &&
			equality.Semantic.DeepEqual(entry.Sources, current.Sources)
	}
	// What lies between a pinned version's first sync and its latest is what was rolled back.
	if v1alpha1.IsPinned(app) {
		i = slices.IndexFunc(history, isCurrent)
	}
	for i >= 0 && isCurrent(history[i]) {
		i--
	}
	return i
}

// requestSync writes to the very version of the app that makeOperation has seen.
func (c *Client) requestSync(
	ctx context.Context, name types.NamespacedName, makeOperation func(*v1alpha1.Application) (*v1alpha1.Operation, error),
) (v1alpha1.Info, error) {
	username := c.username(ctx)
	var request v1alpha1.Info
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		app, err := c.App(ctx, name)
		if err != nil {
			return err
		}
		if err := CheckCanSync(name, app); err != nil {
			return err
		}
		operation, err := makeOperation(app)
		if err != nil {
			return err
		}

		request = v1alpha1.Info{Name: requestInfo, Value: app.ResourceVersion}
		operation.Info = append(operation.Info, request)
		operation.InitiatedBy.Username = username
		if policy := app.Spec.SyncPolicy; policy != nil {
			operation.Sync.SyncOptions = policy.SyncOptions
			if policy.Retry != nil {
				operation.Retry = *policy.Retry
			}
		}
		// A merge patch would mix this operation with one that it replaces.
		patch := resource.JSONPatch(resource.SetField("/operation", operation), resource.RequireVersion(app.ResourceVersion))
		_, err = c.Of(v1alpha1.KindApplication, name.Namespace).
			Patch(ctx, name.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
	return request, err
}

// username is empty if the API server does not say who the caller is.
func (c *Client) username(ctx context.Context) string {
	review, err := c.Core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

// CheckCanSync objects to an app that is paused, or being deleted.
func CheckCanSync(name types.NamespacedName, app *v1alpha1.Application) error {
	switch {
	case v1alpha1.IsPaused(app):
		return fmt.Errorf("%s is paused: run flotilla app resume first", name)
	case app.DeletionTimestamp != nil:
		return fmt.Errorf("%s is being deleted", name)
	}
	return nil
}

// Outcome reports whether a requested operation has ended, and how.
func Outcome(app *v1alpha1.Application, request v1alpha1.Info) (ended bool, err error) {
	state := app.Status.OperationState
	switch {
	case app.Operation != nil && slices.Contains(app.Operation.Info, request):
		return false, nil
	case state == nil || !slices.Contains(state.Operation.Info, request):
		return true, errors.New("the sync was withdrawn, or another has followed it")
	case state.Phase.Completed() && state.Phase != v1alpha1.OperationSucceeded:
		return true, fmt.Errorf("the sync failed: %s", state.Message)
	}
	return state.Phase.Completed(), nil
}
