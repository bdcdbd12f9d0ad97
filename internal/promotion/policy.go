// Package promotion decides what an app runs when its environment follows another. It does no I/O.
//
// Such an app is a follower, and the same app in the environment that it follows is its leader.
// A follower's spec says what git says now, and its Record says what it runs. advance.go moves the Record on.
package promotion

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Policy is what a commit must pass before a follower runs it.
type Policy struct {
	// Leader names an Application in the follower's namespace.
	Leader string
	Soak   time.Duration
	Manual bool
}

// LeaderOf is empty for an app that follows git.
func LeaderOf(app metav1.Object) string { return app.GetAnnotations()[flotilla.AnnotationFollows] }

// Annotate puts the policy on a follower.
func (p Policy) Annotate(app *argo.Application) {
	resource.Annotate(app, flotilla.AnnotationFollows, p.Leader)
	if p.Soak > 0 {
		resource.Annotate(app, flotilla.AnnotationSoak, p.Soak.String())
	}
	if p.Manual {
		resource.Annotate(app, flotilla.AnnotationManual, "true")
	}
}

// ReadPolicy returns the zero value for an app that follows git.
func ReadPolicy(app *argo.Application) (Policy, error) {
	leader := LeaderOf(app)
	if leader == "" {
		return Policy{}, nil
	}
	if app.Spec.Source == nil || app.Spec.HasMultipleSources() {
		return Policy{}, fmt.Errorf("only an app with one source can have the annotation %s: remove it", flotilla.AnnotationFollows)
	}
	soak, err := time.ParseDuration(cmp.Or(app.Annotations[flotilla.AnnotationSoak], "0s"))
	if err != nil {
		return Policy{}, fmt.Errorf("the annotation %s cannot be read: %w: write it like 30m", flotilla.AnnotationSoak, err)
	}
	return Policy{Leader: leader, Soak: soak, Manual: app.Annotations[flotilla.AnnotationManual] != ""}, nil
}

// Stem is an app's name without its environment.
func Stem(name, environment string) string {
	stem := strings.Replace("-"+name+"-", "-"+environment+"-", "-", 1)
	return cmp.Or(strings.Trim(stem, "-"), name)
}
