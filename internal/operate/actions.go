package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// requestInfo names the entry by which a caller knows its own operation.
const requestInfo = "Requested at version"

// conflictBackoff outlasts the burst of status writes that a sync makes.
var conflictBackoff = wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.1}

type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Finalizers      *[]string          `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Operation *v1alpha1.Operation `json:"operation,omitempty"`
}

func (c *Client) patch(ctx context.Context, kind string, name types.NamespacedName, patch mergePatch) error {
	encoded, err := json.Marshal(patch)
	if err == nil {
		_, err = c.Of(kind, name.Namespace).Patch(ctx, name.Name, types.MergePatchType, encoded, metav1.PatchOptions{FieldManager: "flotilla-cli"})
	}
	return err
}

// annotate removes the annotation if the value is nil.
func (c *Client) annotate(ctx context.Context, kind string, name types.NamespacedName, key string, value *string) error {
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{key: value}
	return c.patch(ctx, kind, name, patch)
}

// edit patches the very version of an app that decide has seen.
func (c *Client) edit(ctx context.Context, name types.NamespacedName, decide func(*v1alpha1.Application, *mergePatch) error) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		app, err := c.App(ctx, name)
		if err != nil {
			return err
		}
		var patch mergePatch
		patch.Metadata.ResourceVersion = app.ResourceVersion
		if err := decide(app, &patch); err != nil {
			return err
		}
		return c.patch(ctx, v1alpha1.KindApplication, name, patch)
	})
}

// Pause pauses an app, or resumes it.
func (c *Client) Pause(ctx context.Context, name types.NamespacedName, paused bool) error {
	var value *string
	if paused {
		value = new("true")
	}
	return c.annotate(ctx, v1alpha1.KindApplication, name, v1alpha1.AnnotationPaused, value)
}

// Sync asks for an operation, and gives what tells it from others.
func (c *Client) Sync(ctx context.Context, name types.NamespacedName, sync v1alpha1.SyncOperation) (request v1alpha1.Info, err error) {
	return c.operate(ctx, name, func(*v1alpha1.Application) (v1alpha1.SyncOperation, error) { return sync, nil })
}

// Rollback syncs an entry of the history, or with no id, the one before the last.
func (c *Client) Rollback(ctx context.Context, name types.NamespacedName, id *int64, sync v1alpha1.SyncOperation) (request v1alpha1.Info, err error) {
	return c.operate(ctx, name, func(app *v1alpha1.Application) (v1alpha1.SyncOperation, error) {
		history := app.Status.History
		at := len(history) - 2
		if id != nil {
			at = slices.IndexFunc(history, func(entry v1alpha1.RevisionHistory) bool { return entry.ID == *id })
		}
		switch {
		case app.Spec.Automated() != nil:
			return sync, fmt.Errorf("%s is synced automatically, which would undo a rollback: revert the commit, or turn syncPolicy.automated off", name)
		case at < 0:
			return sync, fmt.Errorf("%s has no such earlier sync: see flotilla app history", name)
		}
		sync.Revision, sync.Revisions, sync.Source, sync.Sources = history[at].Revision, history[at].Revisions, history[at].Source, history[at].Sources
		return sync, nil
	})
}

func (c *Client) operate(ctx context.Context, name types.NamespacedName, choose func(*v1alpha1.Application) (v1alpha1.SyncOperation, error)) (request v1alpha1.Info, err error) {
	var who v1alpha1.OperationInitiator
	if review, err := c.Core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); err == nil {
		who.Username = review.Status.UserInfo.Username
	}
	err = c.edit(ctx, name, func(app *v1alpha1.Application, patch *mergePatch) error {
		switch {
		case isPaused(app):
			return fmt.Errorf("%s is paused: run flotilla app resume first", name)
		case app.DeletionTimestamp != nil:
			return fmt.Errorf("%s is being deleted", name)
		case app.Operation != nil:
			return fmt.Errorf("%s has a sync under way: run flotilla app wait --operation first", name)
		}
		sync, err := choose(app)
		policy := cmp.Or(app.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
		sync.SyncOptions, request = policy.SyncOptions, v1alpha1.Info{Name: requestInfo, Value: app.ResourceVersion}
		patch.Operation = &v1alpha1.Operation{Sync: &sync, InitiatedBy: who, Info: []v1alpha1.Info{request}, Retry: *cmp.Or(policy.Retry, &v1alpha1.RetryStrategy{})}
		return err
	})
	return request, err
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

// Delete deletes an app, and with cascade its objects too.
func (c *Client) Delete(ctx context.Context, name types.NamespacedName, cascade bool) error {
	var uid types.UID
	err := c.edit(ctx, name, func(app *v1alpha1.Application, patch *mergePatch) error {
		if owner := metav1.GetControllerOf(app); owner != nil && app.DeletionTimestamp == nil {
			return fmt.Errorf("%s would be made again by %s %s: remove it from there", name, owner.Kind, owner.Name)
		}
		cascading := []string{v1alpha1.FinalizerResources, v1alpha1.FinalizerResourcesForeground, v1alpha1.FinalizerResourcesBackground}
		others := slices.DeleteFunc(append([]string{}, app.Finalizers...), func(name string) bool { return slices.Contains(cascading, name) })
		if uid = app.UID; !cascade {
			patch.Metadata.Finalizers = &others
		} else if len(others) == len(app.Finalizers) && app.DeletionTimestamp == nil {
			patch.Metadata.Finalizers = new(append(others, v1alpha1.FinalizerResources))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Of(v1alpha1.KindApplication, name.Namespace).Delete(ctx, name.Name, *metav1.NewPreconditionDeleteOptions(string(uid))))
}
