package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// This file answers "when does an app sync?". In short:
//
//   - Never while it is paused, nor before its first promotion, if it follows another environment.
//   - When someone asks, by setting the field operation. That is a person, or the
//     app's set during a RollingSync (children.Parent.Roll says when the set asks).
//   - With syncPolicy.automated, when the cluster differs from git, and one of these holds:
//     the current inputs have not been tried (a whole sync, with hooks);
//     they were deployed, and selfHeal is on (only the objects that differ, without hooks);
//     they were deployed, and a prune that was held may now go ahead (only that prune).
//
// A commit that changes only hooks starts no sync, unless it follows a sync that failed in its Sync or PostSync hook.
//
// The inputs are the rendered objects and the destination. They have been tried if the last
// whole sync was of the same ones. If that sync failed, they are not tried again until a new
// commit, a manual sync, or the arrival of a CRD that it lacked. Automation waits for a freeze and for its
// sync window, and a person's request is refused by them. Any sync waits for the apps in depends-on,
// and the first sync of a discovered app waits while it may be a wrong guess.

const (
	defaultRetries = 5
	// Heals that each follow the last within fightGap are a fight, once there have been healsBeforeBackoff.
	fightGap           = 10 * time.Second
	healsBeforeBackoff = 5
	firstHealBackoff   = 2 * time.Second
	maxHealBackoff     = 5 * time.Minute
)

// Situation is all that Decide looks at.
type Situation struct {
	App *v1alpha1.Application
	// Instance is the name by which markers know the app.
	Instance string
	// Inputs and Revisions are those of the spec's sources, as they are now.
	Inputs    Inputs
	Revisions []string
	// Comparison is nil if the sources could not be rendered or compared.
	Comparison *Comparison
	// Unpromoted is true if the app follows another environment, and no commit has been promoted that it could run.
	Unpromoted bool
	// Last is nil if there has been no real attempt.
	Last      *Attempt
	Heals     Heals
	Obstacles Obstacles
	Now       time.Time
}

// Obstacles are the things outside an app that can hold its sync back. They are asked only when a sync is due.
type Obstacles interface {
	// Freeze says which freeze forbids the sync now, if any, and when that ends.
	Freeze() (reason string, endsAt time.Time)
	// Window says which sync window forbids the sync now, if any, and when that may change.
	Window() (reason string, changesAt time.Time)
	// Dependency says which app in depends-on is not ready, if any.
	Dependency() string
	// OwnsObjects reports whether any live object has the app's marker.
	OwnsObjects() bool
	// Siblings reports whether the other apps of its AppsSource have rendered, and describes a clash with one.
	Siblings() (rendered bool, clash string)
}

// Heals counts an app's recent self-heals.
type Heals struct {
	Count int
	Last  time.Time
}

// Action is what to do about an app's operation.
type Action string

// The actions.
const (
	// Rest has nothing to do.
	Rest Action = "Rest"
	// Wait has something to do, and a Reason not to do it yet.
	Wait      Action = "Wait"
	Start     Action = "Start"
	Resume    Action = "Resume"
	Retry     Action = "Retry"
	Replace   Action = "Replace"
	Terminate Action = "Terminate"
	// Refuse ends a person's request unstarted, so that it cannot fire when nobody expects it any more.
	Refuse Action = "Refuse"
)

// Reason is why a sync waits.
type Reason string

// The reasons.
const (
	Paused          Reason = "Paused"
	Frozen          Reason = "Frozen"
	SyncWindow      Reason = "SyncWindow"
	Dependency      Reason = "Dependency"
	RetryBackoff    Reason = "RetryBackoff"
	LastSyncFailed  Reason = "LastSyncFailed"
	SelfHealFight   Reason = "SelfHealFight"
	DoubtfulGuess   Reason = "DoubtfulGuess"
	SiblingsPending Reason = "SiblingsPending"
)

// Decision is the result of Decide.
type Decision struct {
	Action Action
	// Message says why. For Wait it is shown to the user, unless it is empty.
	Message string

	// Request is what to Start, and Heals is what to remember then.
	Request *v1alpha1.Operation
	Heals   Heals

	// Reason is set for Wait. Until is when the wait may end with no other change, if that is known.
	Reason Reason
	Until  time.Time
}

// Decide says whether an app syncs now. It changes nothing.
func Decide(s Situation) Decision {
	operation := Operation{app: s.App}
	state := operation.State()
	switch {
	case state == Withdrawn:
		return Decision{Action: Terminate}
	case v1alpha1.IsPaused(s.App):
		return Decision{Action: Wait, Reason: Paused}
	case state == Requested:
		return s.decideRequest()
	case state == Idle:
		return s.decideAutomated()
	}
	return s.decideUnderWay(operation)
}

// decideRequest is for an operation that has not been claimed. A rollout's is started in any case, and waits then.
func (s Situation) decideRequest() Decision {
	request := s.App.Operation
	if s.Unpromoted && deploysSpec(request) {
		return Decision{Action: Refuse, Message: "refused, because no commit has been promoted to it: see flotilla envs, or name one with --revision"}
	}
	if !request.InitiatedBy.Automated {
		if freeze, _ := s.freezeOver(request); freeze != "" {
			return Decision{Action: Refuse, Message: "refused, because " + freeze + ". To overrule the freeze, repeat the command with --yes"}
		}
		if window, _ := s.Obstacles.Window(); window != "" {
			return Decision{Action: Refuse, Message: "refused, because it is blocked by sync window: " + window}
		}
	}
	asker := cmp.Or(request.InitiatedBy.Username, "someone")
	return Decision{Action: Start, Request: request, Heals: s.Heals, Message: asker + " asked for it"}
}

// deploysSpec is false of a dry run, and of a sync that names its own revision.
func deploysSpec(request *v1alpha1.Operation) bool {
	sync := cmp.Or(request.Sync, &v1alpha1.SyncOperation{})
	return !sync.DryRun && len(v1alpha1.RevisionList(sync.Revision, sync.Revisions)) == 0
}

// freezeOver lets a dry run pass, and a sync by which a person overrules the freeze.
func (s Situation) freezeOver(request *v1alpha1.Operation) (reason string, endsAt time.Time) {
	_, overrules := request.InfoNamed(v1alpha1.InfoOverrulesFreeze)
	if (overrules && !request.InitiatedBy.Automated) || (request.Sync != nil && request.Sync.DryRun) {
		return "", time.Time{}
	}
	return s.Obstacles.Freeze()
}

// decideAutomated is for an app with no operation.
func (s Situation) decideAutomated() Decision {
	policy := s.App.Spec.Automated()
	if policy == nil || s.Unpromoted || s.Comparison == nil || s.Comparison.Refusal() != nil {
		return Decision{Action: Rest}
	}
	due := s.Comparison.due(policy.Prune)
	if len(due) == 0 && !s.Last.missesNamespaceMetadata(s.Inputs) && !s.hasMendedHook() {
		return Decision{Action: Rest}
	}

	if !s.Last.covers(s.Inputs) || s.Comparison.nowServes(s.Last.MissingKinds) {
		return s.decideWholeSync()
	}
	if s.Last.Outcome != Succeeded {
		return waitAfterFailure(s.Last)
	}

	// These inputs were deployed, so what differs is drift, or work that the sync had to leave for later.
	if !policy.SelfHeal {
		due = slices.DeleteFunc(due, func(i *item) bool { return !i.wasPutOff(s.Instance) })
	}
	if len(due) == 0 {
		return Decision{Action: Rest}
	}
	return s.decideSelectiveSync(due)
}

// UnrecordedSync returns the request of an automated sync, if the cluster matches other inputs than were last synced. Otherwise it is nil.
func (s Situation) UnrecordedSync() *v1alpha1.Operation {
	isIdle := Operation{app: s.App}.State() == Idle
	if !isIdle || s.App.Spec.Automated() == nil || s.Unpromoted || s.Comparison == nil || s.Comparison.Refusal() != nil {
		return nil
	}
	hasChanged := s.Last != nil && s.Last.Output != "" && s.Last.Output != s.Inputs.Output
	isInPlace := s.Comparison.syncStatus() == v1alpha1.SyncStatusSynced && len(s.Comparison.hooks) == 0
	if !hasChanged || !isInPlace || s.Last.missesNamespaceMetadata(s.Inputs) {
		return nil
	}
	return s.automatedRequest()
}

// hasMendedHook is true if the last sync deployed its objects and then failed in a hook, and the app has changed since.
// No object differs then, but the hook has yet to succeed.
func (s Situation) hasMendedHook() bool {
	hasChanged := s.Last != nil && s.Last.Outcome == Failed && s.Last.Output != "" && s.Last.Output != s.Inputs.Output
	if !hasChanged || len(s.Comparison.hooks) == 0 {
		return false
	}
	return slices.ContainsFunc(s.App.Status.OperationState.SyncResult.Resources, func(result v1alpha1.ResourceResult) bool {
		ranAfterObjects := result.HookType == v1alpha1.PhaseSync || result.HookType == v1alpha1.PhasePostSync
		return ranAfterObjects && result.HookPhase == v1alpha1.OperationFailed
	})
}

func (s Situation) decideWholeSync() Decision {
	if wait, blocked := s.waitForFreezeOrWindow(); blocked {
		return wait
	}
	if wait, doubtful := s.waitIfDoubtful(); doubtful {
		return wait
	}
	if wait, blocked := s.waitForDependency(); blocked {
		return wait
	}
	cause := "its sources or its destination have changed"
	if s.Last == nil {
		cause = "it has never been synced"
	} else if s.Last.covers(s.Inputs) {
		cause = "the cluster now serves the kinds that the last sync lacked"
	}
	return Decision{Action: Start, Request: s.automatedRequest(), Message: cause}
}

func (s Situation) decideSelectiveSync(due []*item) Decision {
	if failed := s.failedHeal(); failed != nil {
		return waitAfterFailure(failed)
	}
	if wait, blocked := s.waitForFreezeOrWindow(); blocked {
		return wait
	}
	if wait, blocked := s.waitForDependency(); blocked {
		return wait
	}

	backoff := s.Heals.backoff()
	nextHeal := s.Heals.Last.Add(backoff)
	if s.Now.Before(nextHeal) {
		return Decision{Action: Wait, Reason: SelfHealFight, Until: nextHeal, Message: describeFight(due[0], backoff)}
	}
	heals := Heals{Count: 1, Last: s.Now}
	if s.Now.Sub(nextHeal) <= fightGap {
		heals.Count += s.Heals.Count
	}

	request := s.automatedRequest()
	request.Sync.AutoHealAttemptsCount = int64(heals.Count)
	for _, i := range due {
		selected := v1alpha1.SyncOperationResource{Group: i.Group, Kind: i.Kind, Namespace: i.Namespace, Name: i.Name}
		request.Sync.Resources = append(request.Sync.Resources, selected)
	}
	return Decision{Action: Start, Request: request, Heals: heals, Message: due[0].String() + " differs from git"}
}

// decideUnderWay is for an operation that has started.
func (s Situation) decideUnderWay(operation Operation) Decision {
	state := operation.UnderWay()
	specRenders := s.Inputs.Output != ""
	if specRenders && operation.IsOutdated(s.Inputs) && s.followsSpec(operation) {
		return Decision{Action: Replace}
	}

	freeze, endsAt := s.freezeOver(&state.Operation)
	if freeze != "" {
		return Decision{Action: Wait, Reason: Frozen, Until: endsAt, Message: "waiting, because " + freeze}
	}
	window, changesAt := s.Obstacles.Window()
	if window != "" {
		return Decision{Action: Wait, Reason: SyncWindow, Until: changesAt, Message: "Sync operation blocked by sync window: " + window}
	}
	if len(state.SyncResult.Resources) == 0 && !state.Operation.Sync.DryRun {
		if dependency := s.Obstacles.Dependency(); dependency != "" {
			return Decision{Action: Wait, Reason: Dependency, Message: "waiting, because " + dependency}
		}
	}

	switch {
	case operation.State() == Running:
		return Decision{Action: Resume}
	case operation.Deploys(s.Inputs) && s.Comparison.nowServes(missingKinds(state)):
		return Decision{Action: Retry}
	case s.Now.Before(operation.RetryAt()):
		return Decision{Action: Wait, Reason: RetryBackoff, Until: operation.RetryAt()}
	}
	return Decision{Action: Retry}
}

// followsSpec reports whether a running sync gives way to newer sources. It does not if
// a person chose what to sync, or is the one to say when a commit is deployed.
func (s Situation) followsSpec(operation Operation) bool {
	request := s.App.Operation
	sync := cmp.Or(request.Sync, &v1alpha1.SyncOperation{})
	// A rollout finishes what it began, unless a revert has made the cluster right as it is, or the set has stopped rolling.
	if children.IsRollout(request) {
		isRight := s.Comparison != nil && s.Comparison.syncStatus() == v1alpha1.SyncStatusSynced
		return isRight || s.App.Spec.Automated() != nil || v1alpha1.IsPinned(s.App)
	}
	if len(sync.Manifests) > 0 || len(v1alpha1.SourceList(sync.Source, sync.Sources)) > 0 {
		return false
	}
	namesRevision := len(v1alpha1.RevisionList(sync.Revision, sync.Revisions)) > 0
	if operation.State() == AwaitingRetry && request.Retry.Refresh && !namesRevision {
		return true
	}
	return s.App.Spec.Automated() != nil && (request.InitiatedBy.Automated || !namesRevision)
}

// due lists the objects that a sync could, and should, do something about now.
func (c *Comparison) due(prune bool) []*item {
	var due []*item
	for _, i := range c.items {
		if i.isDue(prune) {
			due = append(due, i)
		}
	}
	return due
}

func (i *item) isDue(prune bool) bool {
	if i.state != extra {
		return i.state != same && !i.Standing.Shared() && !i.isPaused()
	}
	if !prune || i.Live.Terminating || i.Live.Directives.IgnoreExtraneous {
		return false
	}
	outcome := i.verdict.Outcome
	return outcome == guard.Delete || outcome == guard.Confirm || outcome == guard.Disown
}

// wasPutOff is true of work that the last sync had to leave, which is no drift:
// a prune that was held, or an object that another app has since let go of.
func (i *item) wasPutOff(instance string) bool {
	owner := markedOwner(i.Live)
	return i.state == extra || (owner != "" && owner != instance)
}

// failedHeal returns the last operation if it was a self-heal of the current inputs, and failed.
func (s Situation) failedHeal() *Attempt {
	state := s.App.Status.OperationState
	if state == nil || state.SyncResult == nil || !state.Operation.InitiatedBy.Automated {
		return nil
	}
	heal := attemptOf(state)
	if heal.Outcome != Failed || !heal.covers(s.Inputs) || s.Comparison.nowServes(heal.MissingKinds) {
		return nil
	}
	return heal
}

func waitAfterFailure(failed *Attempt) Decision {
	until := "a new commit or a manual sync"
	if len(failed.MissingKinds) > 0 {
		until = "the missing kind is served, " + until
	}
	return Decision{
		Action:  Wait,
		Reason:  LastSyncFailed,
		Message: "the last sync failed, and is not tried again until " + until + ": " + failed.Message,
	}
}

func (s Situation) waitForFreezeOrWindow() (Decision, bool) {
	freeze, endsAt := s.Obstacles.Freeze()
	if freeze != "" {
		return Decision{Action: Wait, Reason: Frozen, Until: endsAt, Message: "the sync waits, because " + freeze}, true
	}
	window, changesAt := s.Obstacles.Window()
	return Decision{Action: Wait, Reason: SyncWindow, Until: changesAt, Message: "the sync waits for a sync window: " + window}, window != ""
}

func (s Situation) waitForDependency() (Decision, bool) {
	dependency := s.Obstacles.Dependency()
	return Decision{Action: Wait, Reason: Dependency, Message: "the sync waits, because " + dependency}, dependency != ""
}

// waitIfDoubtful holds the first sync of a discovered app that may be a wrong guess.
func (s Situation) waitIfDoubtful() (Decision, bool) {
	if SourceOf(s.App) == "" || s.Last != nil || s.Obstacles.OwnsObjects() {
		return Decision{}, false
	}
	child := slices.IndexFunc(s.Comparison.items, func(i *item) bool { return resource.MakesApps(i.GroupKind()) })
	if child >= 0 && s.App.Annotations[flotilla.AnnotationGuessed] != "" {
		message := fmt.Sprintf("it renders %s, and nothing says that it is meant as an app-of-apps: "+
			"if it is, set name in a .argocd-app in its folder", s.Comparison.items[child].Key)
		return Decision{Action: Wait, Reason: DoubtfulGuess, Message: message}, true
	}
	// Its siblings must have rendered, or the first of two that clash would not see the other.
	rendered, clash := s.Obstacles.Siblings()
	if !rendered {
		return Decision{Action: Wait, Reason: SiblingsPending}, true
	}
	return Decision{Action: Wait, Reason: DoubtfulGuess, Message: clash}, clash != ""
}

func (s Situation) automatedRequest() *v1alpha1.Operation {
	policy := s.App.Spec.SyncPolicy
	sync := &v1alpha1.SyncOperation{Prune: policy.Automated.Prune, SyncOptions: policy.SyncOptions}
	if s.App.Spec.HasMultipleSources() {
		sync.Revisions = s.Revisions
	} else {
		sync.Revision = s.Revisions[0]
	}
	retry := v1alpha1.RetryStrategy{Limit: defaultRetries}
	if policy.Retry != nil {
		retry = *policy.Retry.DeepCopy()
	}
	return &v1alpha1.Operation{InitiatedBy: v1alpha1.OperationInitiator{Automated: true}, Retry: retry, Sync: sync}
}

// backoff is how long after the last heal the next one must wait.
func (h Heals) backoff() time.Duration {
	if h.Count < healsBeforeBackoff {
		return 0
	}
	backoff := firstHealBackoff
	for range h.Count - healsBeforeBackoff {
		backoff = min(3*backoff, maxHealBackoff)
	}
	return backoff
}

func describeFight(over *item, backoff time.Duration) string {
	rival := "something that deletes it"
	if over.Live != nil {
		rival = fmt.Sprintf("the field manager %q", over.Live.LastEditor)
	}
	return fmt.Sprintf("self-heal is in a fight with %s over %s, and waits %s between tries: stop it, or add ignoreDifferences",
		rival, over.Key, backoff)
}

// Tried tells a rollout whether a sync of the current inputs has started, and has left nothing for later.
func (s Situation) Tried() bool {
	if s.Comparison == nil || !s.Last.covers(s.Inputs) || s.Comparison.nowServes(s.Last.MissingKinds) {
		return false
	}
	if s.Last.Outcome != Succeeded {
		return true
	}
	request := s.App.Status.OperationState.Operation.Sync
	prunes := request != nil && request.Prune
	return !slices.ContainsFunc(s.Comparison.due(prunes), func(i *item) bool { return i.wasPutOff(s.Instance) })
}
