package deletion

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// JudgeOrigin tells whether an Application, a set or a source was deleted on purpose. The verdict is Delete if so.
// It asks the API server, because a cache could still show a namespace or a parent that is gone.
func (g *Gate) JudgeOrigin(ctx context.Context, deleted client.Object) (guard.Verdict, error) {
	if _, isMeant := g.meant.Get(deleted.GetUID()); isMeant {
		return guard.Verdict{}, nil
	}
	origin, err := g.readOrigin(ctx, deleted)
	if err != nil {
		return guard.Verdict{}, fmt.Errorf("cannot tell whether it was deleted on purpose: %w", err)
	}
	verdict := origin.Judge()
	if verdict.Outcome == guard.Delete {
		g.noteMeant(deleted.GetUID())
	}
	return verdict, nil
}

func (g *Gate) readOrigin(ctx context.Context, deleted client.Object) (guard.Origin, error) {
	origin := guard.Origin{Deleted: deleted}
	var err error
	origin.Definition, err = g.readMetadata(ctx, resource.CRD.WithVersion("v1"), definitionOf(deleted))
	if err != nil {
		return origin, err
	}
	origin.Namespace, err = g.readMetadata(ctx, resource.Namespace.WithVersion("v1"), deleted.GetNamespace())
	if err != nil {
		return origin, err
	}

	child, isApp := deleted.(*v1alpha1.Application)
	owner := metav1.GetControllerOfNoCopy(deleted)
	if !isApp || owner == nil {
		return origin, nil
	}
	var parent client.Object
	switch schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() {
	case resource.Set:
		parent = &v1alpha1.ApplicationSet{}
	case resource.AppsSource:
		parent = &flotilla.AppsSource{}
	default:
		return origin, nil
	}
	origin.Owner = owner
	err = g.client.Get(ctx, client.ObjectKey{Namespace: child.Namespace, Name: owner.Name}, parent)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return origin, nil
	}
	if err != nil {
		return origin, err
	}
	origin.Parent = parent
	origin.OutlivesParent = guard.OutlivesParent(g.plane.Describe(parent).Policy, child)
	return origin, nil
}

// readMetadata returns nil for a cluster-scoped object that does not exist.
func (g *Gate) readMetadata(ctx context.Context, kind schema.GroupVersionKind, name string) (metav1.Object, error) {
	found := &metav1.PartialObjectMetadata{}
	found.SetGroupVersionKind(kind)
	err := g.client.Get(ctx, client.ObjectKey{Name: name}, found)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: apply the roles in config/rbac", err)
	case err != nil:
		return nil, err
	}
	return found, nil
}

func definitionOf(object client.Object) string {
	switch object.(type) {
	case *v1alpha1.ApplicationSet:
		return "applicationsets." + v1alpha1.Group
	case *flotilla.AppsSource:
		return "appssources." + flotilla.Group
	}
	return "applications." + v1alpha1.Group
}

// ClusterIsGone says why an app's destination is no longer registered. It is nil
// if the destination is registered, or if that cannot be told at the moment.
func ClusterIsGone(app *v1alpha1.Application, current *settings.Settings) error {
	canTell := current.Config.Err == nil && v1alpha1.Malformed(app) == nil
	if !canTell {
		return nil
	}
	_, err := current.Cluster(app.Spec.Destination)
	return err
}
