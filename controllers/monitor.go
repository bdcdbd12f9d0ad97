package controllers

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/monitor"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// MetricsOptions names the labels and conditions of objects that are served as metrics.
type MetricsOptions = monitor.Options

// setUpMetrics follows setUpApplications.
func (in *installation) setUpMetrics() error {
	inputs := monitor.Inputs{Plane: ownPart{in}, Clusters: in.apps.Clusters.Statuses, Repositories: in.hub.Statuses}
	var err error
	in.metrics, err = monitor.New(inputs, in.options.Metrics)
	in.apps.Metrics = in.metrics
	return err
}

// ownPart implements monitor.Plane.
type ownPart struct{ in *installation }

func (o ownPart) Apps() []*v1alpha1.Application {
	// Argo CD has the apps then, and only the leader describes them.
	if o.in.options.GenerateOnly && !o.Leads() {
		return nil
	}
	isElsewhere := func(app *v1alpha1.Application) bool {
		return o.in.fleet.Peers.IsElsewhere(client.ObjectKeyFromObject(app))
	}
	return slices.DeleteFunc(o.in.plane.Apps(), isElsewhere)
}

func (o ownPart) Parents() []client.Object     { return o.in.plane.Parents() }
func (o ownPart) Settings() *settings.Settings { return o.in.plane.Settings() }
func (o ownPart) Leads() bool                  { return o.in.fleet.Peers.Leads() }

// timedForEachSet keeps each set's own histogram. The reconcile that follows a set's deletion drops it.
func (in *installation) timedForEachSet(kind string, reconciler reconcile.Reconciler) reconcile.Reconciler {
	if kind != v1alpha1.KindApplicationSet {
		return reconciler
	}
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		start := time.Now()
		result, err := reconciler.Reconcile(ctx, request)
		if in.plane.Parent(fleet.Parent{Kind: kind, Name: request.NamespacedName}) == nil {
			in.metrics.ForgetSet(request.NamespacedName)
		} else {
			in.metrics.SetReconciled(request.NamespacedName, start)
		}
		return result, err
	})
}
