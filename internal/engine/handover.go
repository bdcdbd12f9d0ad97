package engine

import (
	"context"
	"encoding/json"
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
	heir, tracking := v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}, p.Settings.Config.Tracking
	marker, unfit := resource.NewMarker(tracking, heir.InstanceName(p.Settings.Namespace), p.App.Spec.Destination.Namespace, o.Key)
	if unfit != nil {
		return true, nil //nolint:nilerr // The heir reports that itself.
	}
	var steps []map[string]string
	replace := func(path, value string) {
		steps = append(steps, map[string]string{"op": "replace", "path": "/metadata/" + path, "value": value})
	}
	if replace("resourceVersion", o.ResourceVersion); marker.ID != "" {
		replace("annotations/"+pointerEscapes.Replace(v1alpha1.AnnotationTrackingID), marker.ID)
	}
	if marker.Label != "" && o.Marker.Label != "" {
		replace("labels/"+pointerEscapes.Replace(tracking.LabelKey), marker.Label)
	}
	patch, err := json.Marshal(steps)
	if err != nil {
		return false, err
	}
	switch _, err := p.View.Patch(ctx, o.Key, o.Version, patch); {
	case apierrors.IsConflict(err):
		return false, nil
	case err != nil && !apierrors.IsNotFound(err):
		return false, fmt.Errorf("cannot hand %s over to Application %s: %w", o.Key, name, err)
	}
	return true, nil
}
