package fleet

import (
	"cmp"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// This file has the events by which an app enters or leaves this replica's fleet, and goes on existing.

// ClusterOf is the cluster whose replica serves an app. A follower stays where it runs until a new destination is promoted.
// The apps whose destinations are not registered have the empty name, and are served together.
func (f *Fleet) ClusterOf(app *v1alpha1.Application) string {
	if !f.Peers.IsShared() || promotion.LeaderOf(app) == "" {
		return f.clusterOf(app)
	}
	running, err := promotion.Running(app)
	if err != nil {
		return f.clusterOf(app)
	}
	return cmp.Or(f.clusterOf(running), f.clusterOf(app))
}

// Place moves the apps whose destinations mean another cluster under new settings.
func (f *Fleet) Place(apps []*v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, app := range apps {
		// The watch is yet to show the others.
		if f.Peers.exists(nameOf(app)) {
			f.place(app)
		}
	}
}

func (f *Fleet) place(app *v1alpha1.Application) {
	cluster := f.ClusterOf(app)
	f.Peers.place(nameOf(app), cluster, f.clusterOf(app))
	if f.Share.Has(cluster) {
		f.join(app).observed = true
	} else {
		f.release(nameOf(app))
	}
}

// Gain makes some clusters this replica's, with all their apps pending. No event of an Application may be handled meanwhile.
func (f *Fleet) Gain(clusters []string, apps []*v1alpha1.Application) {
	// Whoever served them may have seen a newer commit.
	if f.Peers.hasOthers() {
		f.options.Doubts.DoubtAll()
	}
	f.Share.add(clusters)
	f.Place(apps)
	f.Share.open(clusters)

	f.Peers.mu.Lock()
	defer f.Peers.mu.Unlock()
	f.Peers.recheck()
}

// Lose forgets the apps of some clusters that are closed.
func (f *Fleet) Lose(clusters []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Share.remove(clusters)
	for name := range f.members {
		if f.Peers.IsElsewhere(name) {
			f.remove(name)
		}
	}
	f.Changes.forgetClusters(clusters)
	f.Peers.changed()
}

// Release forgets an app that a reconcile has found to be another replica's, unless it has come back.
func (f *Fleet) Release(name Name) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Peers.IsElsewhere(name) {
		f.release(name)
	}
}

func (f *Fleet) release(name Name) {
	if f.members[name] != nil {
		f.remove(name)
		f.waiters.wake(appReader(name))
	} else {
		f.Paths.forgetApp(name)
	}
}
