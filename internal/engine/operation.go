package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
)

// The kinds have no field for these, so they stand in operationState.operation.info.
const (
	infoPrefix = "flotilla.dev/"
	// infoRun tells this operation's hooks from those of any other.
	infoRun = infoPrefix + "run"
	// infoTarget is the digest of what the operation syncs.
	infoTarget = infoPrefix + "target"
	// infoAttempt is the digest of the last target that was synced as a whole, or tried.
	infoAttempt = infoPrefix + "attempt"
	noAttempt   = "none"

	defaultHistoryLimit = 10
)

func info(state *v1alpha1.OperationState, name string) string {
	if state != nil {
		for _, entry := range state.Operation.Info {
			if entry.Name == name {
				return entry.Value
			}
		}
	}
	return ""
}

func setInfo(state *v1alpha1.OperationState, name, value string) {
	state.Operation.Info = slices.DeleteFunc(state.Operation.Info, func(entry v1alpha1.Info) bool { return entry.Name == name })
	state.Operation.Info = append(state.Operation.Info, v1alpha1.Info{Name: name, Value: value})
}

// recorded is an operation as the status shows it. Its manifests may hold Secrets.
func recorded(operation *v1alpha1.Operation) v1alpha1.Operation {
	copied := *operation.DeepCopy()
	copied.Info = slices.DeleteFunc(copied.Info, func(entry v1alpha1.Info) bool { return strings.HasPrefix(entry.Name, infoPrefix) })
	copied.Sync = cmp.Or(copied.Sync, &v1alpha1.SyncOperation{})
	copied.Sync.Manifests = nil
	return copied
}

// Running is the state of the operation that has started and not ended, if any.
func (p *Pass) Running() *v1alpha1.OperationState {
	state := p.App.Status.OperationState
	if state == nil || state.Phase.Completed() || state.Phase == "" {
		return nil
	}
	state.Operation.Sync = cmp.Or(state.Operation.Sync, &v1alpha1.SyncOperation{})
	state.SyncResult = cmp.Or(state.SyncResult, &v1alpha1.SyncOperationResult{})
	return state
}

// Withdrawn reports whether the running operation was terminated, removed or overwritten.
func (p *Pass) Withdrawn() bool {
	state := p.Running()
	return state != nil && (state.Phase == v1alpha1.OperationTerminating || !p.stillRequested(state))
}

func (p *Pass) stillRequested(state *v1alpha1.OperationState) bool {
	return p.App.Operation != nil && equality.Semantic.DeepEqual(recorded(p.App.Operation), recorded(&state.Operation))
}

// Syncing reports whether the running operation is for this target. It is not
// known for one that Argo CD began.
func (p *Pass) Syncing(target *desired.Target) (same, known bool) {
	digest := info(p.Running(), infoTarget)
	return digest == target.Digest, digest != ""
}

// Start turns App.Operation into the running operation. The caller must save
// that, with an optimistic lock, before it calls Advance.
func (p *Pass) Start(targetDigest string, sources []v1alpha1.ApplicationSource, revisions []string) {
	state := &v1alpha1.OperationState{
		Operation: recorded(p.App.Operation), Phase: v1alpha1.OperationRunning, StartedAt: metav1.Now().Rfc3339Copy(),
		SyncResult: &v1alpha1.SyncOperationResult{},
	}
	result, previous := state.SyncResult, p.App.Status.OperationState
	if p.App.Spec.HasMultipleSources() {
		result.Sources, result.Revisions = sources, revisions
	} else if len(sources) > 0 {
		result.Source, result.Revision = &sources[0], cmp.Or(revisions...)
	}
	result.ManagedNamespaceMetadata = p.namespaceMetadata()
	attempt, sync := cmp.Or(targetDigest, noAttempt), state.Operation.Sync
	if sync.DryRun || (len(sync.Resources) > 0 && !state.Operation.InitiatedBy.Automated) {
		attempt = cmp.Or(info(previous, infoAttempt), noAttempt)
	}
	run := sha256.Sum256([]byte(string(p.App.UID) + p.App.ResourceVersion))
	setInfo(state, infoRun, fmt.Sprintf("%x", run[:6]))
	setInfo(state, infoTarget, targetDigest)
	setInfo(state, infoAttempt, attempt)
	p.App.Status.OperationState, p.Memory.pruneWaves = state, nil
}

// Abort ends the running operation before its time. With again, the request
// stays, and starts anew. An automated sync follows if one is due.
func (p *Pass) Abort(phase v1alpha1.OperationPhase, message string, again bool) {
	state, request := p.Running(), p.App.Operation
	setInfo(state, infoAttempt, noAttempt)
	if p.end(state, phase, message); again {
		p.App.Operation = request
	}
	p.RunAgainIn(0)
}

// Terminate ends an operation that was withdrawn, and deletes its running hooks.
func (p *Pass) Terminate(ctx context.Context) error {
	state := p.Running()
	for i := range state.SyncResult.Resources {
		result := &state.SyncResult.Resources[i]
		if result.HookType == "" || result.HookPhase != v1alpha1.OperationRunning {
			continue
		}
		if hook := p.View.Get(keyOf(result)); hook != nil && hook.Marker.Owner() == p.instance() {
			if err := p.deleteHook(ctx, hook); err != nil {
				return err
			}
		}
		result.HookPhase, result.Message = v1alpha1.OperationFailed, "terminated"
	}
	p.end(state, v1alpha1.OperationFailed, "the operation was terminated")
	p.RunAgainIn(0)
	return nil
}

func (p *Pass) end(state *v1alpha1.OperationState, phase v1alpha1.OperationPhase, message string) {
	if p.stillRequested(state) {
		p.App.Operation = nil
	}
	state.Phase, state.Message, state.FinishedAt = phase, message, new(metav1.Now().Rfc3339Copy())
	if sync := state.Operation.Sync; phase == v1alpha1.OperationSucceeded && !sync.DryRun && len(sync.Resources) == 0 {
		p.addHistory(state)
	}
}

func (p *Pass) addHistory(state *v1alpha1.OperationState) {
	history, result := p.App.Status.History, state.SyncResult
	entry := v1alpha1.RevisionHistory{
		Revision: result.Revision, Revisions: result.Revisions, Source: result.Source, Sources: result.Sources,
		DeployStartedAt: &state.StartedAt, DeployedAt: *state.FinishedAt, InitiatedBy: state.Operation.InitiatedBy,
	}
	if len(history) > 0 {
		entry.ID = history[len(history)-1].ID + 1
	}
	history = append(history, entry)
	limit := min(max(*cmp.Or(p.App.Spec.RevisionHistoryLimit, new(int64(defaultHistoryLimit))), 0), int64(len(history)))
	p.App.Status.History = history[len(history)-int(limit):]
}

// fail ends an attempt. While it awaits a retry, the operation is Running and has a finishedAt.
func (p *Pass) fail(state *v1alpha1.OperationState, message string) {
	strategy := state.Operation.Retry
	if state.Operation.Sync.DryRun || (strategy.Limit >= 0 && state.RetryCount >= strategy.Limit) {
		if state.RetryCount > 0 {
			message = fmt.Sprintf("%s (retried %d times)", message, state.RetryCount)
		}
		p.end(state, v1alpha1.OperationFailed, message)
		return
	}
	delay, err := retryDelay(strategy.Backoff, state.RetryCount+1)
	if err != nil {
		p.end(state, v1alpha1.OperationFailed, fmt.Sprintf("%s (not retried: %v)", message, err))
		return
	}
	state.RetryCount++
	// Rounded up, because the status keeps only seconds.
	state.FinishedAt = new(metav1.NewTime(time.Now().Add(time.Second - 1)).Rfc3339Copy())
	state.Message = fmt.Sprintf("%s. Retry %d follows in %s", message, state.RetryCount, delay)
	p.RunAgainIn(delay)
}

func retryDelay(backoff *v1alpha1.Backoff, retry int64) (time.Duration, error) {
	backoff = cmp.Or(backoff, &v1alpha1.Backoff{})
	var durations [2]time.Duration
	for i, text := range []string{cmp.Or(backoff.Duration, "5s"), cmp.Or(backoff.MaxDuration, "3m")} {
		if _, err := strconv.Atoi(text); err == nil {
			text += "s"
		}
		var err error
		if durations[i], err = time.ParseDuration(text); err != nil {
			return 0, fmt.Errorf("correct retry.backoff: %w", err)
		}
	}
	factor := max(*cmp.Or(backoff.Factor, new(int64(2))), 1)
	delay := float64(max(durations[0], 1)) * math.Pow(float64(factor), float64(retry-1))
	return time.Duration(min(delay, float64(durations[1]))), nil
}
