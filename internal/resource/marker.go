package resource

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Marker is the metadata by which an object names its Application.
type Marker struct {
	// ID is the tracking annotation, and Label the instance label.
	ID, Label string
	// App is the instance name that they give. It is empty if the object is
	// unmarked, or marked by another installation.
	App string
	// Copied is set when ID describes another object, as when a controller
	// copies the annotations of a parent to what it makes.
	Copied bool
}

// NewMarker makes the marker that an app puts on one of its objects.
func NewMarker(tracking settings.Tracking, app, destinationNamespace string, key Key) (Marker, error) {
	marker := Marker{App: app}
	if tracking.Method == settings.TrackByLabel {
		if len(app) > content.LabelValueMaxLength {
			return Marker{}, fmt.Errorf("the instance name %q is too long for a tracking label: "+
				"shorten it to 63 characters, or set application.resourceTrackingMethod to annotation", app)
		}
		marker.Label = app
		return marker, nil
	}
	marker.ID = fmt.Sprintf("%s:%s/%s:%s/%s", app, key.Group, key.Kind, cmp.Or(key.Namespace, destinationNamespace), key.Name)
	if tracking.Method == settings.TrackByAnnotationAndLabel {
		marker.Label = strings.TrimRightFunc(app[:min(len(app), content.LabelValueMaxLength)], func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r)
		})
	}
	return marker, nil
}

// ReadMarker reads the marker of a live object.
func ReadMarker(tracking settings.Tracking, key Key, labels, annotations map[string]string) Marker {
	marker := Marker{Label: labels[tracking.LabelKey]}
	if tracking.Method == settings.TrackByLabel {
		marker.App = marker.Label
		return marker
	}
	marker.ID = annotations[v1alpha1.AnnotationTrackingID]
	// A name may hold colons, as those of RBAC objects do.
	parts := strings.SplitN(marker.ID, ":", 3)
	if len(parts) != 3 || annotations[v1alpha1.AnnotationInstallationID] != tracking.InstallationID {
		return marker
	}
	namespace, name, _ := strings.Cut(parts[2], "/")
	marker.App = parts[0]
	marker.Copied = parts[1] != key.Group+"/"+key.Kind || name != key.Name ||
		(key.Namespace != "" && namespace != key.Namespace)
	return marker
}

// Owner is the app that the marker gives this very object to, if any.
func (m Marker) Owner() string {
	if m.Copied {
		return ""
	}
	return m.App
}

// Stamp writes the marker on an object.
func (m Marker) Stamp(tracking settings.Tracking, object metav1.Object) {
	if tracking.Method != settings.TrackByAnnotation && m.Label != "" {
		object.SetLabels(with(object.GetLabels(), tracking.LabelKey, m.Label))
	}
	if tracking.Method == settings.TrackByLabel || m.ID == "" {
		return
	}
	annotations := with(object.GetAnnotations(), v1alpha1.AnnotationTrackingID, m.ID)
	delete(annotations, v1alpha1.AnnotationInstallationID)
	if tracking.InstallationID != "" {
		annotations[v1alpha1.AnnotationInstallationID] = tracking.InstallationID
	}
	object.SetAnnotations(annotations)
}

// Annotate sets one annotation of an object.
func Annotate(object metav1.Object, key, value string) {
	object.SetAnnotations(with(object.GetAnnotations(), key, value))
}

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}
