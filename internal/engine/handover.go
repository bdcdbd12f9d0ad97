package engine

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// bequeath puts the heir's marker on an object of an app that is being deleted. The
// heir may never get to sync it, and then no app would be left that could prune it.
func (p *Pass) bequeath(ctx context.Context, o *live.Object) (done bool, err error) {
	name, found := neighbours{p}.Heir(o.Key)
	if !found {
		return false, nil
	}
	tracking := p.Settings.Config.Tracking
	marker, unfit := resource.NewMarker(tracking, p.instanceName(name.Namespace, name.Name), p.App.Spec.Destination.Namespace, o.Key)
	if unfit != nil {
		return true, nil //nolint:nilerr // The heir reports that itself.
	}
	steps := []resource.PatchStep{resource.RequireVersion(o.ResourceVersion)}
	if marker.ID != "" {
		steps = append(steps, resource.ReplaceField("/metadata/annotations/"+pointerEscapes.Replace(v1alpha1.AnnotationTrackingID), marker.ID))
	}
	if marker.Label != "" && o.Marker.Label != "" {
		steps = append(steps, resource.ReplaceField("/metadata/labels/"+pointerEscapes.Replace(tracking.LabelKey), marker.Label))
	}
	switch _, err := p.View.Patch(ctx, o.Key, o.Version, resource.JSONPatch(steps...)); {
	case apierrors.IsConflict(err):
		return false, nil
	case err != nil && !apierrors.IsNotFound(err):
		return false, fmt.Errorf("cannot hand %s over to Application %s: %w", o.Key, name, err)
	}
	return true, nil
}

// instanceName is how markers name another Application.
func (p *Pass) instanceName(namespace, name string) string {
	other := v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return other.InstanceName(p.Settings.Namespace)
}
