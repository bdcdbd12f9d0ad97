package controllers

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/manifests"
)

// operate ends, starts or advances the app's operation.
func (p *appPass) operate(ctx context.Context) error {
	if p.Withdrawn() {
		return p.Terminate(ctx)
	}
	if p.App.Annotations[v1alpha1.AnnotationPaused] == "true" {
		return nil
	}
	prepare := p.resume
	if p.Running() == nil {
		prepare = p.start
	}
	comparison, err := prepare(ctx)
	if comparison == nil || err != nil {
		return err
	}
	p.report()
	advanceErr := p.Advance(ctx, comparison)
	if err := p.compare(ctx); err != nil {
		// What the sync did must be stored, although the app's state is not known yet.
		if saveErr := p.save(ctx); saveErr != nil {
			return saveErr
		}
		return err
	}
	if p.report(); p.Running() == nil {
		p.unpin(ctx)
		if p.App.Status.Sync.Status != v1alpha1.SyncStatusSynced {
			p.RunAgainIn(0)
		}
	}
	return advanceErr
}

// start claims the operation that was asked for, or that the policy calls for. It gives nil if there is none.
func (p *appPass) start(ctx context.Context) (*engine.Comparison, error) {
	if err := p.ReleaseHooks(ctx); err != nil {
		return nil, err
	}
	if p.App.Operation == nil && p.failure == nil {
		p.App.Operation = p.AutoSync(p.comparison, p.record.wanted.revisions)
	}
	if p.App.Operation == nil {
		p.unpin(ctx)
		return nil, nil
	}
	request := p.request()
	sources := p.App.Spec.AllSources()
	if overrides := oneOrMany(request.Source, request.Sources); len(overrides) > 0 {
		sources = overrides
	}
	revisions := revisionList(request.Revision, request.Revisions)
	subject, err := p.subject(ctx, sources, revisions)
	var comparison *engine.Comparison
	if err == nil {
		comparison, err = p.compareTo(ctx, subject)
	}
	if isPending(err) || ctx.Err() != nil {
		return nil, err
	}
	if p.current = true; err != nil {
		p.Start("", sources, revisions)
		p.Abort(v1alpha1.OperationError, err.Error(), false)
		return nil, nil
	}
	p.record.pinned = *subject
	p.Start(subject.target.Digest, sources, subject.revisions)
	p.report()
	return comparison, p.save(ctx)
}

func (p *appPass) request() v1alpha1.SyncOperation {
	if sync := p.App.Operation.Sync; sync != nil {
		return *sync
	}
	return v1alpha1.SyncOperation{}
}

func (p *appPass) subject(ctx context.Context, sources []v1alpha1.ApplicationSource, revisions []string) (*rendition, error) {
	if texts := p.request().Manifests; len(texts) > 0 {
		if err := p.Project.CheckUnsigned(); err != nil {
			return nil, err
		}
		pinned := &p.record.pinned
		pinned.result, pinned.revisions = manifests.Literal(texts), nil
		p.place(pinned)
		return pinned, pinned.err
	}
	wanted := &p.record.wanted
	if equality.Semantic.DeepEqual(sources, p.App.Spec.AllSources()) && (len(revisions) == 0 || slices.Equal(revisions, wanted.revisions)) {
		return wanted, wanted.err
	}
	// A commit that leaves the app alone must not cost a rollout's sync a fetch of its own.
	if wanted.err == nil && children.IsRolloutOf(p.App.Operation, wanted.target.Digest) {
		return wanted, nil
	}
	return p.renderOther(ctx, sources, revisions)
}

func (p *appPass) compareTo(ctx context.Context, subject *rendition) (*engine.Comparison, error) {
	if subject == &p.record.wanted {
		return p.comparison, p.failure
	}
	return p.Compare(ctx, subject.target)
}

// resume finds what the running operation syncs. It gives nil if a newer commit has replaced it.
func (p *appPass) resume(ctx context.Context) (*engine.Comparison, error) {
	state := p.Running()
	if wanted := &p.record.wanted; wanted.err == nil {
		if same, known := p.Syncing(wanted.target); same {
			return p.compareTo(ctx, wanted)
		} else if known && p.followsSpec(state) {
			p.Abort(v1alpha1.OperationFailed, "replaced by a sync of newer sources", !state.Operation.InitiatedBy.Automated)
			return nil, nil
		}
	}
	subject, err := &p.record.pinned, error(nil)
	if subject.target != nil {
		p.place(subject)
		err = subject.err
	} else {
		result := state.SyncResult
		subject, err = p.subject(ctx, oneOrMany(result.Source, result.Sources), revisionList(result.Revision, result.Revisions))
	}
	// It is not given up, or an outage of git would run its hooks twice.
	if err != nil {
		state.Message = fmt.Sprintf("waiting until its sources render again: %v. To give up, remove the field operation", err)
		return nil, err
	}
	return p.compareTo(ctx, subject)
}

// followsSpec is false if a person chose what to sync, or is the one to say when a commit is deployed.
func (p *appPass) followsSpec(state *v1alpha1.OperationState) bool {
	request := p.request()
	if len(request.Manifests) > 0 || len(oneOrMany(request.Source, request.Sources)) > 0 {
		return false
	}
	if awaitsRetry := state.FinishedAt != nil; awaitsRetry && state.Operation.Retry.Refresh && len(revisionList(request.Revision, request.Revisions)) == 0 {
		return true
	}
	return p.App.Spec.Automated() != nil && (state.Operation.InitiatedBy.Automated || len(revisionList(request.Revision, request.Revisions)) == 0)
}

func oneOrMany(one *v1alpha1.ApplicationSource, many []v1alpha1.ApplicationSource) []v1alpha1.ApplicationSource {
	return (&v1alpha1.ApplicationSpec{Source: one, Sources: many}).AllSources()
}

func revisionList(one string, many []string) []string {
	if len(many) == 0 && one != "" {
		return []string{one}
	}
	return many
}
