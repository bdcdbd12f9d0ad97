package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	defaultRetries = 5
	// Heals that each follow the last within fightGap are a fight, from the sixth on.
	fightGap       = 10 * time.Second
	healsInAFight  = 5
	maxHealBackoff = 5 * time.Minute
)

// AutoSync gives the operation that the app's policy calls for now, if any.
func (p *Pass) AutoSync(c *Comparison, revisions []string) *v1alpha1.Operation {
	policy := p.App.Spec.Automated()
	if policy == nil || c.Refusal() != nil {
		return nil
	}
	due := slices.DeleteFunc(slices.Clone(c.items), func(i *item) bool { return !i.isDue(policy.Prune) })
	if len(due) == 0 && !p.namespaceChanged() {
		return nil
	}
	isWanted := func(i *item) bool { return i.desired != nil }
	if len(due) > 0 && !policy.AllowEmpty && !slices.ContainsFunc(c.items, isWanted) {
		p.Note(v1alpha1.ConditionSyncError, "the sources render no objects, so syncing would prune them all: set syncPolicy.automated.allowEmpty if that is meant")
		return nil
	}
	operation := &v1alpha1.Operation{
		InitiatedBy: v1alpha1.OperationInitiator{Automated: true},
		Retry:       *cmp.Or(p.App.Spec.SyncPolicy.Retry, &v1alpha1.RetryStrategy{Limit: defaultRetries}).DeepCopy(),
		Sync:        &v1alpha1.SyncOperation{Prune: policy.Prune, SyncOptions: p.specOptions()},
	}
	if p.App.Spec.HasMultipleSources() {
		operation.Sync.Revisions = revisions
	} else {
		operation.Sync.Revision = revisions[0]
	}
	if hold := p.windowHold(); hold != "" {
		p.Note(v1alpha1.ConditionSyncBlocked, "the sync waits for a sync window: "+hold)
		return nil
	}
	last := p.App.Status.OperationState
	if !p.wasAttempted(c, revisions) {
		if p.Memory.heals = 0; p.holdsFirstSync(c) || p.awaitsDependency() {
			return nil
		}
		return operation
	}
	if last.Phase != v1alpha1.OperationSucceeded {
		p.Note(v1alpha1.ConditionSyncError, "the last sync failed, and is not tried again until a new commit or a manual sync: "+last.Message)
		return nil
	}
	if !policy.SelfHeal {
		due = slices.DeleteFunc(due, func(i *item) bool { return !p.wasPutOff(i) })
	}
	if len(due) == 0 || p.awaitsDependency() || !p.mayHeal(due) {
		return nil
	}
	operation.Sync.AutoHealAttemptsCount = int64(p.Memory.heals)
	for _, i := range due {
		operation.Sync.Resources = append(operation.Sync.Resources, v1alpha1.SyncOperationResource{Group: i.Group, Kind: i.Kind, Namespace: i.Namespace, Name: i.Name})
	}
	return operation
}

// isDue reports whether a sync could, and should, do something about the object now.
func (i *item) isDue(prune bool) bool {
	if i.desired != nil {
		return !i.inSync && !i.standing.Shared() && !i.isPaused()
	}
	return prune && !i.live.Terminating && !i.live.Directives.IgnoreExtraneous && (i.verdict.Outcome == guard.Delete || i.verdict.Outcome == guard.Confirm)
}

// wasPutOff is true of work that the last sync had to leave, which is no drift:
// an object that another app has let go of, or a prune that was held.
func (p *Pass) wasPutOff(i *item) bool {
	if i.desired != nil {
		return i.marked() != "" && i.marked() != p.instance()
	}
	return true
}

func (p *Pass) wasAttempted(c *Comparison, revisions []string) bool {
	last := p.App.Status.OperationState
	if last == nil || last.SyncResult == nil || p.namespaceChanged() && last.Phase == v1alpha1.OperationSucceeded {
		return false
	}
	result := last.SyncResult
	sources, synced := result.Sources, result.Revisions
	if result.Source != nil && len(sources) == 0 {
		sources, synced = []v1alpha1.ApplicationSource{*result.Source}, []string{result.Revision}
	}
	sameRevision := slices.Equal(synced, revisions) && equality.Semantic.DeepEqual(sources, p.App.Spec.AllSources()) && !p.namespaceChanged()
	// A commit that leaves the output alone is no reason to undo edits, but it is one to try again.
	if digest := info(last, infoAttempt); digest != "" {
		return digest == c.target.Digest && (sameRevision || last.Phase == v1alpha1.OperationSucceeded)
	}
	return sameRevision
}

func (p *Pass) mayHeal(due []*item) bool {
	m := p.Memory
	var backoff time.Duration
	if m.heals >= healsInAFight {
		backoff = 2 * time.Second
		for range m.heals - healsInAFight {
			backoff = min(3*backoff, maxHealBackoff)
		}
	}
	if left := time.Until(m.healedAt.Add(backoff)); left > 0 {
		rival := "something that deletes it"
		if edited := due[0].live; edited != nil {
			rival = fmt.Sprintf("the field manager %q", edited.LastEditor)
		}
		p.Note(v1alpha1.ConditionSelfHealWarning, fmt.Sprintf("self-heal is in a fight with %s over %s, and waits %s between tries: stop it, or add ignoreDifferences",
			rival, due[0].Key, backoff))
		p.RunAgainIn(left)
		return false
	}
	if time.Since(m.healedAt) > backoff+fightGap {
		m.heals = 0
	}
	m.heals, m.healedAt = m.heals+1, time.Now()
	return true
}

func (p *Pass) namespaceMetadata() *v1alpha1.ManagedNamespaceMetadata {
	if !p.specOptions().Has(resource.CreateNamespace) {
		return nil
	}
	return p.App.Spec.SyncPolicy.ManagedNamespaceMetadata
}

func (p *Pass) namespaceChanged() bool {
	last := p.App.Status.OperationState
	return p.namespaceMetadata() != nil &&
		(last == nil || last.SyncResult == nil || !equality.Semantic.DeepEqual(p.namespaceMetadata(), last.SyncResult.ManagedNamespaceMetadata))
}

// Tried reports whether a sync of the whole target has been started, and has left nothing for later.
func (p *Pass) Tried(c *Comparison, revisions []string) bool {
	if !p.wasAttempted(c, revisions) {
		return false
	}
	last := p.App.Status.OperationState
	prunes := last.Operation.Sync != nil && last.Operation.Sync.Prune
	return last.Phase != v1alpha1.OperationSucceeded || !slices.ContainsFunc(c.items, func(i *item) bool { return i.isDue(prunes) && p.wasPutOff(i) })
}
