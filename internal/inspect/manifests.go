package inspect

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// Manifests renders an app as the controller does, and masks Secret values. It also returns warnings, even with an error.
func Manifests(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options) ([]map[string]any, []string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, rendered, warnings, err := renderAlone(ctx, client, app, options)
	if err != nil {
		return nil, warnings, err
	}
	defer s.close()

	var objects []map[string]any
	for _, object := range rendered.target.Objects {
		content, err := object.Content()
		if err != nil {
			return nil, warnings, err
		}
		objects = append(objects, change.Masked(content.Object, rendered.target.Redactor))
	}
	return objects, warnings, nil
}

// Manifests reads the objects that an app's status lists, and masks Secret values.
// It leaves out those that do not exist, and goes on after one that it is refused.
func (c *Cluster) Manifests(ctx context.Context, app *v1alpha1.Application) ([]map[string]any, error) {
	var objects []map[string]any
	var refusals []error
	redactor := diff.NewRedactor()
	for _, listed := range app.Status.Resources {
		// A hook with a generateName has no name until it runs.
		if listed.Name == "" {
			continue
		}
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(schema.GroupVersionKind{Group: listed.Group, Version: listed.Version, Kind: listed.Kind})
		err := c.objects.Get(ctx, types.NamespacedName{Namespace: listed.Namespace, Name: listed.Name}, object)
		switch {
		case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		case apierrors.IsForbidden(err):
			refusals = append(refusals, err)
		case err != nil:
			return nil, fmt.Errorf("cannot read %s %s: %w", listed.Kind, listed.Name, err)
		default:
			redactor.AddObject(object.Object)
			objects = append(objects, object.Object)
		}
	}

	for i, object := range objects {
		objects[i] = change.Masked(object, redactor)
	}
	return objects, errors.Join(refusals...)
}
