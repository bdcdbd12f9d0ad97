package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// requestInfo names the entry in an operation's info by which a caller knows its own operation.
const requestInfo = "Requested at version"

// Sync asks for an operation. Its result identifies that operation to Outcome.
func (c *Client) Sync(ctx context.Context, name types.NamespacedName, sync v1alpha1.SyncOperation) (v1alpha1.Info, error) {
	return c.requestSync(ctx, name, func(*v1alpha1.Application) (v1alpha1.SyncOperation, error) {
		return sync, nil
	})
}

// Rollback is Sync to an entry of the history. With no id, that is the one before the last.
func (c *Client) Rollback(ctx context.Context, name types.NamespacedName, id *int64, sync v1alpha1.SyncOperation) (v1alpha1.Info, error) {
	return c.requestSync(ctx, name, func(app *v1alpha1.Application) (v1alpha1.SyncOperation, error) {
		if app.Spec.Automated() != nil {
			return sync, fmt.Errorf("%s is synced automatically, which would undo a rollback: "+
				"revert the commit, or turn syncPolicy.automated off", name)
		}
		past := findPastSync(app.Status.History, id)
		if past == nil {
			return sync, fmt.Errorf("%s has no such earlier sync: see flotilla app history", name)
		}
		sync.Revision = past.Revision
		sync.Revisions = past.Revisions
		sync.Source = past.Source
		sync.Sources = past.Sources
		return sync, nil
	})
}

func findPastSync(history []v1alpha1.RevisionHistory, id *int64) *v1alpha1.RevisionHistory {
	i := len(history) - 2
	if id != nil {
		i = slices.IndexFunc(history, func(entry v1alpha1.RevisionHistory) bool { return entry.ID == *id })
	}
	if i < 0 {
		return nil
	}
	return &history[i]
}

func (c *Client) requestSync(
	ctx context.Context, name types.NamespacedName, chooseSync func(*v1alpha1.Application) (v1alpha1.SyncOperation, error),
) (v1alpha1.Info, error) {
	initiator := v1alpha1.OperationInitiator{Username: c.username(ctx)}
	var request v1alpha1.Info
	err := c.editApp(ctx, name, func(app *v1alpha1.Application) (mergePatch, error) {
		if err := checkCanSync(name, app); err != nil {
			return mergePatch{}, err
		}
		sync, err := chooseSync(app)
		if err != nil {
			return mergePatch{}, err
		}

		request = v1alpha1.Info{Name: requestInfo, Value: app.ResourceVersion}
		operation := &v1alpha1.Operation{Sync: &sync, InitiatedBy: initiator, Info: []v1alpha1.Info{request}}
		if policy := app.Spec.SyncPolicy; policy != nil {
			sync.SyncOptions = policy.SyncOptions
			if policy.Retry != nil {
				operation.Retry = *policy.Retry
			}
		}
		return mergePatch{Operation: operation}, nil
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

func checkCanSync(name types.NamespacedName, app *v1alpha1.Application) error {
	switch {
	case v1alpha1.IsPaused(app):
		return fmt.Errorf("%s is paused: run flotilla app resume first", name)
	case app.DeletionTimestamp != nil:
		return fmt.Errorf("%s is being deleted", name)
	case app.Operation != nil:
		return fmt.Errorf("%s has a sync under way: run flotilla app wait --operation first", name)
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
