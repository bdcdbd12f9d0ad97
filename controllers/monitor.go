package controllers

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/monitor"
)

// MetricsOptions names the labels and conditions of objects that are served as metrics.
type MetricsOptions = monitor.Options

// setUpMetrics follows setUpApplications. The metrics are served once this replica leads.
func (in *installation) setUpMetrics() error {
	inputs := monitor.Inputs{Plane: in.plane, Clusters: in.apps.Clusters.Statuses, Repositories: in.hub.Statuses}
	var err error
	in.metrics, err = monitor.New(inputs, in.options.Metrics)
	in.apps.Metrics = in.metrics
	return err
}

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
