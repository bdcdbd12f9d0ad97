package controllers

import (
	"context"
	"slices"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

// catchUp has the apps that commits did not touch report the newest revision, at a limited rate.
func (r *appReconciler) catchUp(ctx context.Context) {
	pace := rate.NewLimiter(rate.Limit(r.options.RevisionCatchUpRate), 1)
	r.revisionMoved.follow(ctx, func() {
		r.records.Range(func(name, record any) bool {
			if !record.(*appRecord).markIfBehind(ctx, r) {
				return true
			}
			r.queue.Add(name.(types.NamespacedName))
			return pace.Wait(ctx) == nil
		})
	})
}

// markIfBehind asks only for sources that were rendered, since a spec may name one that its project forbids.
func (a *appRecord) markIfBehind(ctx context.Context, r *appReconciler) bool {
	a.passing.Lock()
	defer a.passing.Unlock()
	if a.last == nil || len(a.wanted.refs) == 0 {
		return false
	}
	var newest []string
	for _, ref := range a.wanted.refs {
		snapshot, err := r.hub.Snapshot(ctx, ref)
		if err != nil {
			return false
		}
		newest = append(newest, snapshot.Revision())
	}
	reported := &a.last.Status.Sync
	a.behind = !slices.Equal(newest, revisionList(reported.Revision, reported.Revisions))
	return a.behind
}
