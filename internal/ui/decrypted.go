package ui

import (
	"context"
	"fmt"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// The decrypted values of a version are remembered, since Events, logs and trees need them at every change.
const (
	maxRememberedVersions = 1000
	rememberValuesFor     = 10 * time.Minute
)

// appliedVersions lists those of which a sync has written objects that may still be in the cluster, besides the compared one.
func appliedVersions(app *v1alpha1.Application) []*v1alpha1.Application {
	if operate.SyncStatus(app) == v1alpha1.SyncStatusSynced {
		return nil
	}
	var versions []*v1alpha1.Application
	// The last sync may have failed halfway, or been of chosen objects.
	if state := app.Status.OperationState; state != nil && state.SyncResult != nil {
		tried := state.SyncResult
		revisions := v1alpha1.RevisionList(tried.Revision, tried.Revisions)
		isDryRun := state.Operation.Sync != nil && state.Operation.Sync.DryRun
		if len(revisions) > 0 && len(tried.Resources) > 0 && !isDryRun {
			versions = append(versions, pinned(app, v1alpha1.SourceList(tried.Source, tried.Sources), revisions))
		}
	}
	if history := app.Status.History; len(history) > 0 {
		versions = append(versions, asInEntry(app, history[len(history)-1]))
	}
	return versions
}

// findDecrypted renders each version that the cluster may hold, other than except.
func (s *server) findDecrypted(ctx context.Context, app, except *v1alpha1.Application) ([]inspect.Decrypted, error) {
	isCovered := map[string]bool{}
	if except != nil {
		isCovered[except.Annotations[v1alpha1.AnnotationPin]] = true
	}
	var all []inspect.Decrypted
	for _, version := range append(appliedVersions(app), atRevisions(app, comparedRevisions(app))) {
		pin := version.Annotations[v1alpha1.AnnotationPin]
		if isCovered[pin] {
			continue
		}
		isCovered[pin] = true
		decrypted, err := render(ctx, s, "decrypted", version, inspect.FindDecrypted)
		if err != nil {
			return nil, fmt.Errorf("the live objects may hold decrypted values, and are not shown until a render says which: %w", err)
		}
		all = append(all, decrypted)
	}
	return all, nil
}

// decryptedValues gives those from encrypted files that an app's pods and Events may repeat.
func (s *server) decryptedValues(ctx context.Context, app *v1alpha1.Application) ([]inspect.Decrypted, error) {
	needed := appliedVersions(app)
	// A commit that does not render was never applied, and must not keep the logs from those who try to mend it.
	if len(needed) == 0 || operate.SyncStatus(app) != v1alpha1.SyncStatusUnknown {
		needed = append(needed, atRevisions(app, comparedRevisions(app)))
	}
	var all []inspect.Decrypted
	for _, version := range needed {
		found, err := s.valuesOf(ctx, version)
		if err != nil {
			return nil, fmt.Errorf("this may repeat decrypted values, and is not shown until a render says which: %w", err)
		}
		all = append(all, found)
	}

	previous := operate.FindPastSync(app, nil)
	if previous == nil {
		return all, nil
	}
	found, err := s.valuesOf(ctx, asInEntry(app, *previous))
	// The pods of the version before run until a rollout has replaced them. But a key or a revision that is gone will not come back.
	mayStillRun := app.Status.Health.Status != v1alpha1.HealthHealthy
	if err != nil && mayStillRun && !inspect.LacksKey(err) && !source.IsUnknownRevision(err) {
		return nil, fmt.Errorf("this may repeat decrypted values of the version before, and is not shown until a render says which: %w", err)
	}
	return append(all, found), ctx.Err()
}

// valuesLookup is one render. Its other fields are set once done is closed.
type valuesLookup struct {
	done   chan struct{}
	values inspect.Decrypted
	err    error
}

// valuesOf leaves its render running if the context ends, so that a later call finds the answer.
func (s *server) valuesOf(ctx context.Context, version *v1alpha1.Application) (inspect.Decrypted, error) {
	// A pin that cannot be read fails the render.
	running, _ := promotion.Running(version)
	key := digestOf([]any{version.UID, running.Spec, version.Annotations[v1alpha1.AnnotationPin]})

	remembered, isKnown := s.decrypted.Get(key)
	lookup, _ := remembered.(*valuesLookup)
	if !isKnown {
		lookup = &valuesLookup{done: make(chan struct{})}
		s.decrypted.Add(key, lookup, rememberValuesFor)
		go s.lookUpValues(context.WithoutCancel(ctx), key, version, lookup)
	}
	select {
	case <-lookup.done:
		return lookup.values, lookup.err
	case <-ctx.Done():
		return inspect.Decrypted{}, ctx.Err()
	}
}

func (s *server) lookUpValues(ctx context.Context, key string, version *v1alpha1.Application, lookup *valuesLookup) {
	defer close(lookup.done)
	decrypted, err := render(ctx, s, "decrypted", version, inspect.FindDecrypted)
	lookup.values = decrypted.ForMessages()
	lookup.err = err
	if err != nil {
		s.decrypted.Add(key, lookup, retryInterval)
	}
}
