package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
)

// finalize does what the finalizers of a deleted app ask for.
func (p *appPass) finalize(ctx context.Context) (err error) {
	p.Fleet.Deleting(p.App)
	if p.Running() != nil {
		p.Abort(v1alpha1.OperationFailed, "the Application is being deleted", false)
	}
	if !p.HoldsDeletion() {
		return nil
	}
	if p.Cluster, err = p.Settings.Cluster(p.App.Spec.Destination); err != nil && cmp.Or(p.Settings.Config.Err, v1alpha1.Malformed(p.App)) == nil {
		p.in.events.Event(p.record.last, corev1.EventTypeWarning, "ObjectsLeft", p.message("Its objects are left as they are: "+err.Error()))
		p.Abandon()
		return nil
	}
	if p.Project, err = desired.AdmitDeletion(p.App, p.Settings, p.in.plane); err == nil {
		err = p.openView()
	}
	admitted := err == nil
	if admitted {
		err = p.Delete(ctx, func() (*desired.Target, error) { return p.deleteHooks(ctx) })
	}
	if err != nil && !errors.Is(err, errOvertaken) {
		p.Note(v1alpha1.ConditionDeletionError, fmt.Sprintf("%v. To leave its objects behind, remove the Application's finalizers", err))
	}
	if !admitted {
		// Only a change that wakes the app can mend that.
		return nil
	}
	return err
}

// deleteHooks falls back on the last sync, since an app is often deleted because its folder was.
func (p *appPass) deleteHooks(ctx context.Context) (*desired.Target, error) {
	var err error
	if wanted := p.record.wanted.result; wanted == nil || !wanted.NoPath {
		var current *rendition
		if current, err = p.renderOther(ctx, p.App.Spec.AllSources(), nil); err == nil {
			return current.target, nil
		} else if current == nil || !current.result.NoPath {
			return nil, err
		}
		p.record.wanted.result = current.result
	}
	history := p.App.Status.History
	if len(history) == 0 {
		return nil, p.record.wanted.result.Err
	}
	last := history[len(history)-1]
	synced, err := p.renderOther(ctx, oneOrMany(last.Source, last.Sources), revisionList(last.Revision, last.Revisions))
	if err != nil {
		return nil, err
	}
	return synced.target, nil
}
