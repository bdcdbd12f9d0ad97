package v1alpha1

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pin is what an Application runs instead of its spec's sources. The annotation flotilla.dev/pin holds it, as JSON.
// +kubebuilder:object:generate=false
type Pin struct {
	Sources []ApplicationSource `json:"sources"`
	// Revisions has the commit or version of each source. Its targetRevision stays as it was, since a render can read that.
	Revisions []string    `json:"revisions"`
	By        string      `json:"by,omitempty"`
	Reason    string      `json:"reason,omitempty"`
	Since     metav1.Time `json:"since,omitzero"`
}

// IsPinned reports whether an Application has the annotation flotilla.dev/pin.
func IsPinned(app metav1.Object) bool { return app.GetAnnotations()[AnnotationPin] != "" }

// ReadPin returns nil for an app that is not pinned. A plain revision, as a person would type it, pins the spec's one source.
func ReadPin(app *Application) (*Pin, error) {
	if !IsPinned(app) {
		return nil, nil
	}
	pin, err := parsePin(strings.TrimSpace(app.Annotations[AnnotationPin]), app.Spec.AllSources())
	if err != nil {
		return nil, fmt.Errorf("the annotation %s cannot be read: %w: set it to a revision, or run flotilla app unpin", AnnotationPin, err)
	}
	return pin, nil
}

func parsePin(text string, ofSpec []ApplicationSource) (*Pin, error) {
	if text != "" && !strings.HasPrefix(text, "{") {
		if len(ofSpec) != 1 {
			return nil, errors.New("a plain revision can pin only an app with one source")
		}
		return &Pin{Sources: ofSpec, Revisions: []string{text}}, nil
	}

	pin := &Pin{}
	if err := json.Unmarshal([]byte(text), pin); err != nil {
		return nil, err
	}
	if len(pin.Sources) == 0 || len(pin.Revisions) != len(pin.Sources) || slices.Contains(pin.Revisions, "") {
		return nil, errors.New("it needs sources, and a revision for each")
	}
	return pin, nil
}

// WithPin returns an app whose spec has the sources that it runs. The result shares all else with the app.
func WithPin(app *Application) (*Application, error) {
	pin, err := ReadPin(app)
	if pin == nil {
		return app, err
	}
	pinned := *app
	if app.Spec.HasMultipleSources() || len(pin.Sources) > 1 {
		pinned.Spec.Source = nil
		pinned.Spec.Sources = pin.Sources
	} else {
		pinned.Spec.Source = &pin.Sources[0]
	}
	return &pinned, nil
}

// PinnedRevisions is nil unless an app has a pin that can be read.
func PinnedRevisions(app *Application) []string {
	pin, _ := ReadPin(app)
	if pin == nil {
		return nil
	}
	return pin.Revisions
}

// Message is the sentence for the condition Pinned.
func (p *Pin) Message() string {
	return "it is pinned to " + strings.Join(p.Revisions, ",") + whoAndWhy(p.By, p.Reason) + ", until flotilla app unpin"
}

func whoAndWhy(who, why string) string {
	text := ""
	if who != "" {
		text += " by " + who
	}
	if why != "" {
		text += " (" + why + ")"
	}
	return text
}
