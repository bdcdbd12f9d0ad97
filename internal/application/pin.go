package application

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// A pin works by replacing the sources in a pass's own copy of the spec (see newPass), which is never stored,
// and by rendering them at its revisions (see engine.Destination.Request). It is set when a sync that asks for
// one starts, and not by whoever asked, so that a sync that is refused or does not render leaves no pin behind.

// pinIfAsked pins the app to what the operation that is starting deploys.
func (p *pass) pinIfAsked(current evaluation, sources []v1alpha1.ApplicationSource, revisions []string) {
	request := p.app.Operation
	reason, isAsked := request.InfoNamed(v1alpha1.InfoPin)
	if !isAsked || request.Sync == nil || request.Sync.DryRun || len(revisions) != len(sources) {
		return
	}
	// A script that syncs the newest commit by its name means no rollback.
	namesSources := request.Sync.Source != nil || len(request.Sync.Sources) > 0
	if !namesSources && slices.Equal(revisions, current.rendered.Revisions) {
		return
	}

	pin := v1alpha1.Pin{Sources: sources, Revisions: revisions, By: request.InitiatedBy.Username, Reason: reason, Since: metav1.Now()}
	encoded, _ := json.Marshal(pin) // Its sources were decoded from JSON.
	resource.Annotate(p.app, v1alpha1.AnnotationPin, string(encoded))
}

// hasNewPin is true once the pass's copy of the spec is out of date.
func (p *pass) hasNewPin() bool { return p.app.Annotations[v1alpha1.AnnotationPin] != p.pinAtStart }
