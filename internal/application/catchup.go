package application

import (
	"context"
	"slices"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// CatchUp has the apps that commits did not touch report the newest revision, at a limited rate.
func (r *Reconciler) CatchUp(ctx context.Context, pace *rate.Limiter) {
	for key, value := range r.records.Range {
		name := key.(types.NamespacedName)
		if !r.markIfBehind(ctx, name, value.(*record)) {
			continue
		}
		r.Wake(name)
		if pace.Wait(ctx) != nil {
			return
		}
	}
}

// markIfBehind asks only for sources that were rendered, because a spec may name one that its project forbids.
func (r *Reconciler) markIfBehind(ctx context.Context, name types.NamespacedName, record *record) bool {
	record.mu.Lock()
	defer record.mu.Unlock()
	app := r.newest(name, record)
	if app == nil || len(record.refs) == 0 {
		return false
	}
	var newest []string
	for _, ref := range record.refs {
		snapshot, err := r.Hub.Snapshot(ctx, ref)
		if err != nil {
			return false
		}
		newest = append(newest, snapshot.Revision())
	}
	if slices.Equal(newest, v1alpha1.RevisionList(app.Status.Sync.Revision, app.Status.Sync.Revisions)) {
		return false
	}
	record.reportNewestRevision = true
	return true
}
