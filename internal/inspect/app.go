package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	// clusterTimeout bounds the wait for one app's cluster.
	clusterTimeout = 2 * time.Minute
	pollInterval   = 50 * time.Millisecond
)

// watchScope is how much of an app's cluster is watched.
type watchScope int

const (
	wholeCluster watchScope = iota
	// ownNamespaces are those that the app deploys to, which may be all that the caller can list.
	ownNamespaces
)

// renderedApp is an app after the stages Admit and Render.
type renderedApp struct {
	destination engine.Destination
	target      *desired.Target
	revisions   []string
	dryRuns     engine.DryRuns
	// comparison is the last that was made.
	comparison *engine.Comparison
}

// render also tells the fleet how it went, so that the guards know what the app declares.
func (s *session) render(ctx context.Context, app *v1alpha1.Application, scope watchScope) (*renderedApp, error) {
	app, err := promotion.Running(app)
	if err != nil {
		return nil, err
	}
	// The stages change their copy.
	app = app.DeepCopy()
	ticket := s.fleet.Begin(app)
	destination, err := s.admit(app, scope)
	if err != nil {
		s.noteRender(ctx, ticket, app, fleet.Render{Err: err})
		return nil, err
	}

	var rendered engine.Rendered
	err = retryWhilePending(ctx, func() error {
		rendered = engine.Render(ctx, s.renderer, destination, destination.Request(), engine.Rendered{})
		return rendered.Err
	})
	outcome := fleet.Render{Reads: rendered.Result.Reads, Err: err, Absent: rendered.Result.LacksAllFolders}
	if err != nil {
		s.noteRender(ctx, ticket, app, outcome)
		return nil, err
	}
	outcome.Declared = destination.Declared(rendered.Target)
	s.noteRender(ctx, ticket, app, outcome)
	return &renderedApp{destination: destination, target: rendered.Target, revisions: rendered.Revisions}, nil
}

// noteRender also ends the app's turn. The guards would otherwise wait for an app-of-apps to write its children.
func (s *session) noteRender(ctx context.Context, ticket fleet.Ticket, app *v1alpha1.Application, outcome fleet.Render) {
	s.fleet.Rendered(ctx, ticket, app, outcome)
	s.fleet.Renders.ReconcileEnded(fleet.Name{Namespace: app.Namespace, Name: app.Name}, false)
}

func (s *session) admit(app *v1alpha1.Application, scope watchScope) (engine.Destination, error) {
	admitted, err := admission.Admit(app, s.world.Settings, s.world.Projects)
	if err != nil {
		return engine.Destination{}, err
	}
	cluster := admitted.Cluster
	if scope == ownNamespaces {
		cluster = narrowTo(app, cluster)
	}
	view, err := s.clusters.View(admitted.NamespacedName(), admitted.Instance(), cluster, admitted.Settings, nil)
	if err != nil {
		return engine.Destination{}, err
	}
	// A chart's lookups must see no more through a server than they do in a sync.
	identity := ""
	if s.onBehalf {
		identity, err = admitted.Project.Identity(app, admitted.Cluster)
		if err != nil {
			return engine.Destination{}, err
		}
	}
	view.Begin(identity)
	return engine.Destination{
		App:     admitted,
		View:    view,
		Fleet:   s.fleet,
		Lineage: func() *children.Lineage { return s.lineage },
	}, nil
}

func narrowTo(app *v1alpha1.Application, cluster settings.Cluster) settings.Cluster {
	if len(cluster.Namespaces) > 0 {
		return cluster
	}
	namespaces := sets.New(app.Spec.Destination.Namespace)
	for _, object := range app.Status.Resources {
		namespaces.Insert(object.Namespace)
	}
	namespaces.Delete("")
	cluster.Namespaces = sets.List(namespaces)
	cluster.ClusterResources = true
	return cluster
}

// compare lists what a sync with prune would do to the app's objects.
func (s *session) compare(ctx context.Context, app *renderedApp) ([]change.Item, error) {
	var objects []change.Item
	err := retryWhilePending(ctx, func() error {
		comparison, err := engine.CompareWithCluster(ctx, app.destination, app.target, &app.dryRuns, nil)
		if err != nil {
			return err
		}
		app.comparison = comparison
		objects, err = engine.Changes(ctx, app.destination, comparison)
		if err != nil {
			return err
		}
		return comparison.Refusal()
	})
	if err != nil {
		return nil, errors.New(app.target.Redactor.Text(err.Error()))
	}
	// The lineage knows this cluster alone, and an Application in another may have the name of one here.
	if app.destination.App.Cluster.Server != v1alpha1.InClusterServer {
		return objects, nil
	}
	return s.withDescendants(objects), nil
}

// retryWhilePending tries again while the cluster's watches fill.
func retryWhilePending(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(clusterTimeout)
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		err := try()
		// The remedy that comes with a refused watch is for the controller's role, and not for the caller's.
		if refusal, isStatus := errors.AsType[*apierrors.StatusError](err); isStatus && errors.Is(err, live.ErrForbidden) {
			return true, refusal
		}
		if !errors.Is(err, live.ErrPending) {
			return true, err
		}
		if time.Now().After(deadline) {
			return true, fmt.Errorf("its cluster did not answer within %s", clusterTimeout)
		}
		return false, nil
	})
}
