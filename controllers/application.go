package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/application"
	"github.com/flotilla-cd/flotilla/internal/appqueue"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// An Application is woken by a change to itself (appChanged), by a commit to what
// it reads and by the apps that it waits for (package fleet), by its live objects
// (package live), and by a change to its project or to the settings (wakeApps).

func (in *installation) setUpApplications(clusters *live.Clusters) {
	in.apps = &application.Reconciler{
		Plane:    in.plane,
		Client:   in.client,
		Hub:      in.hub,
		Renderer: in.renderer,
		Clusters: clusters,
		Fleet:    in.fleet,
		Gate:     in.gate,
		Notifier: in.notifier,
		Readings: &in.readings,
		Log:      in.options.Log,
		Events:   in.events,
		Wake:     in.wakeApp,

		ChildReconciled: in.wakeParentSoon,
		RenderDue:       in.renderDue.send,
	}
	if in.options.RevisionCatchUpRate > 0 {
		in.apps.RevisionBehind = in.revisionBehind.send
	}
	in.appQueue = appqueue.New(appqueue.Options{
		Log:       in.options.Log,
		ClusterOf: in.apps.ClusterOf,
		TeamOf:    in.apps.TeamOf,
		Reconcile: func(ctx context.Context, name types.NamespacedName) (time.Duration, error) {
			defer observeDuration("application", time.Now())
			return in.apps.Reconcile(ctx, name)
		},
	})
}

// wakeApp passes over another replica's app, unless this replica has yet to give it up.
func (in *installation) wakeApp(name types.NamespacedName) {
	if !in.fleet.Peers.IsElsewhere(name) || in.apps.Knows(name) {
		in.enqueueApp(name)
	}
}

// enqueueApp asks the fleet nothing, so the fleet may call it under its own locks.
func (in *installation) enqueueApp(name types.NamespacedName) {
	if !in.options.GenerateOnly {
		in.appQueue.Add(name)
	}
}

func (in *installation) wakeApps(matches func(*v1alpha1.Application) bool) {
	for _, app := range in.plane.Apps() {
		if matches(app) {
			in.wakeApp(client.ObjectKeyFromObject(app))
		}
	}
}

// appChanged takes nil for the side on which the app does not exist.
func (in *installation) appChanged(before, after *v1alpha1.Application) {
	specChanged := before == nil || after == nil || !resource.Equal(&before.Spec, &after.Spec)
	if specChanged && before != nil {
		in.wakeDeletedProjects()
		in.wakeSourceOfProjectNamed(before.Spec.ProjectName())
	}
	in.wakeParentsOf(before, after, specChanged)
	if in.options.GenerateOnly {
		return
	}

	if after == nil {
		in.fleet.Gone(before)
		in.wakeApp(client.ObjectKeyFromObject(before))
		return
	}
	// A promotion can move a follower to another cluster, with a write of its own.
	hasMoved := !specChanged && in.fleet.ClusterOf(before) != in.fleet.ClusterOf(after)
	if specChanged || hasMoved {
		in.fleet.Observe(after)
	}
	in.fleet.Peers.Handled(after)
	if !in.apps.IsOwnWrite(after) || hasMoved {
		in.wakeApp(client.ObjectKeyFromObject(after))
	}
}
