package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var (
	errNoSuchApp = errors.New("there is no Application")
	errDeleted   = errors.New("it was deleted")
)

// App reads one Application.
func (c *Client) App(ctx context.Context, name types.NamespacedName) (*v1alpha1.Application, error) {
	object, err := c.Of(v1alpha1.KindApplication, name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, orNoSuchApp(err, name)
	}
	return decode[v1alpha1.Application](object), nil
}

func orNoSuchApp(err error, name types.NamespacedName) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w %s: see flotilla app list -A", errNoSuchApp, name)
	}
	return err
}

// Events lists those about an app, oldest first.
func (c *Client) Events(ctx context.Context, app *v1alpha1.Application) ([]corev1.Event, error) {
	options := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(app.UID)}
	list, err := c.Core.CoreV1().Events(app.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return list.Items, nil
}

// Pause pauses an app, or resumes it.
func (c *Client) Pause(ctx context.Context, name types.NamespacedName, paused bool) error {
	var value *string
	if paused {
		value = new("true")
	}
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationPaused: value}
	return c.patch(ctx, v1alpha1.KindApplication, name, patch)
}

// Delete deletes an app, and with cascade its objects too.
func (c *Client) Delete(ctx context.Context, name types.NamespacedName, cascade bool) error {
	var uid types.UID
	err := c.editApp(ctx, name, func(app *v1alpha1.Application) (mergePatch, error) {
		owner := metav1.GetControllerOf(app)
		if owner != nil && app.DeletionTimestamp == nil {
			return mergePatch{}, fmt.Errorf("%s would be made again by %s %s: remove it from there", name, owner.Kind, owner.Name)
		}
		// A refused deletion must not leave the app with other finalizers.
		dryRun := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
		if err := c.Of(v1alpha1.KindApplication, name.Namespace).Delete(ctx, name.Name, dryRun); err != nil {
			return mergePatch{}, err
		}
		uid = app.UID
		return finalizerPatch(app, cascade), nil
	})
	if err != nil {
		return err
	}

	// The precondition spares a new app of the same name, whose finalizers were not set.
	options := metav1.NewPreconditionDeleteOptions(string(uid))
	err = c.Of(v1alpha1.KindApplication, name.Namespace).Delete(ctx, name.Name, *options)
	return client.IgnoreNotFound(err)
}

// finalizerPatch makes an app's deletion take its objects, or leave them.
func finalizerPatch(app *v1alpha1.Application, cascade bool) mergePatch {
	others := []string{}
	for _, finalizer := range app.Finalizers {
		if !slices.Contains(v1alpha1.CascadeFinalizers, finalizer) {
			others = append(others, finalizer)
		}
	}

	var patch mergePatch
	switch {
	case !cascade:
		patch.Metadata.Finalizers = &others
	case !v1alpha1.Cascades(app) && app.DeletionTimestamp == nil:
		// The API server accepts no new finalizer once the deletion has begun.
		patch.Metadata.Finalizers = new(append(others, v1alpha1.FinalizerResources))
	}
	return patch
}
