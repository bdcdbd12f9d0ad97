package engine

import (
	"context"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// Rendered is the result of the stage Render. Its zero value means that nothing was rendered yet.
type Rendered struct {
	Result *manifests.Result
	// Revisions has one entry for each source. That of a source which did not answer is empty.
	Revisions []string
	// Target is the result's objects, with their namespaces and markers. It is nil if Err is not.
	Target *desired.Target
	Err    error

	// placement is nil if the result has not been placed.
	placement *placement
}

// placement is all that a target depends on.
type placement struct {
	result            *manifests.Result
	api               *live.API
	server, namespace string
	configVersion     string
	confinedTo        string
	discovered        bool
}

// Output is the digest of the rendered objects. It is empty if there is no Target.
func (r Rendered) Output() string {
	if r.Target == nil {
		return ""
	}
	return r.Target.Digest
}

// FailedForGood is true of a failure that only a change of the inputs can mend.
func (r Rendered) FailedForGood() bool { return r.Err != nil && !r.Result.Transient }

// Request says how to render the app's spec, at the revisions of its pin or its promotion, if it has one.
func (d Destination) Request() manifests.Request {
	request := desired.Request(d.App.Application, d.App.Settings, d.App.Project, chartCluster{d})
	request.Revisions = promotion.Revisions(d.App.Application)
	return request
}

// Render renders sources for a destination. It does no work that the previous result has done already.
func Render(ctx context.Context, renderer *manifests.Renderer, d Destination, request manifests.Request, previous Rendered) Rendered {
	rendered := previous
	rendered.Result, rendered.Revisions = renderer.Render(ctx, request, previous.Result)
	return Place(d, rendered)
}

// Place fits a result to the destination as it is now.
func Place(d Destination, rendered Rendered) Rendered {
	placed := Rendered{Result: rendered.Result, Revisions: rendered.Revisions, Err: rendered.Result.Err}
	if placed.Err != nil {
		return placed
	}
	api, err := d.View.API()
	if err != nil {
		placed.Err = err
		return placed
	}

	app := d.App
	placed.placement = &placement{
		result:        rendered.Result,
		api:           api,
		server:        app.Cluster.Server,
		namespace:     app.Spec.Destination.Namespace,
		configVersion: app.Settings.Config.Version,
		confinedTo:    app.Project.Boundary(),
		discovered:    SourceOf(app.Application) != "",
	}
	if rendered.placement != nil && *placed.placement == *rendered.placement {
		return rendered
	}
	placed.Target, placed.Err = desired.NewTarget(rendered.Result, desired.Placement{
		Instance:   app.Instance(),
		Namespace:  placed.placement.namespace,
		Server:     placed.placement.server,
		Config:     &app.Settings.Config,
		Scope:      api.Scope,
		ConfinedTo: placed.placement.confinedTo,
		Unmarked:   placed.placement.discovered,
	})
	if placed.Target != nil && rendered.Target != nil && placed.Target.Digest != rendered.Target.Digest {
		d.View.Retarget()
	}
	return placed
}
