package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// State is where an app's operation stands. It is read from the fields operation and
// status.operationState, which keep Argo CD's format.
type State string

// The states.
const (
	// Idle has no request. The last operation, if any, has ended.
	Idle State = "Idle"
	// Requested has a request that has not been claimed.
	Requested State = "Requested"
	Running   State = "Running"
	// AwaitingRetry is stored as the phase Running together with a finishedAt.
	AwaitingRetry State = "AwaitingRetry"
	// Withdrawn was running when someone terminated, removed or overwrote its request.
	Withdrawn State = "Withdrawn"
)

// transitions lists the states in which each method of Operation may be called.
var transitions = map[string][]State{
	"Start":     {Requested},                         // to Running
	"succeed":   {Running},                           // to Idle
	"fail":      {Running},                           // to AwaitingRetry, or to Idle once the retries are spent
	"Retry":     {AwaitingRetry},                     // to Running
	"Abandon":   {Running, AwaitingRetry, Withdrawn}, // to Idle, or to Requested if a request is left
	"terminate": {Withdrawn},                         // to Idle, or to Requested if a request is left
}

// The kinds have no field for these, so they stand in operationState.operation.info.
const (
	infoPrefix = "flotilla.dev/"
	// infoRun tells this operation's hooks from those of any other.
	infoRun = infoPrefix + "run"
	// infoTarget and infoDestination are the Output and the Destination of its Inputs.
	infoTarget      = infoPrefix + "target"
	infoDestination = infoPrefix + "destination"
	// infoAttempt is noAttempt if the operation was abandoned. In format version 1 it is otherwise the last attempt's Output.
	infoAttempt = infoPrefix + "attempt"
	noAttempt   = "none"
	// infoLastAttempt is the last real Attempt, as JSON, in an operation that is not one itself.
	infoLastAttempt = infoPrefix + "last-attempt"
	// infoMissingKinds lists, with spaces between them, the kinds that the last try failed for lack of.
	infoMissingKinds = infoPrefix + "missing-kinds"
	// infoHistory is the app's HistoryNotes, as JSON.
	infoHistory = infoPrefix + "history"

	defaultHistoryLimit = 10
)

// Operation changes the operation of one Application. It does no I/O: the caller stores the app.
type Operation struct {
	app *v1alpha1.Application
}

// OperationOf wraps an Application that the caller may change.
func OperationOf(app *v1alpha1.Application) Operation {
	// Anyone may have written the state, so the parts that the rest of the engine relies on are filled in.
	if state := app.Status.OperationState; isUnderWay(state) {
		state.Operation.Sync = cmp.Or(state.Operation.Sync, &v1alpha1.SyncOperation{})
		state.SyncResult = cmp.Or(state.SyncResult, &v1alpha1.SyncOperationResult{})
	}
	return Operation{app: app}
}

func isUnderWay(state *v1alpha1.OperationState) bool {
	return state != nil && state.Phase != "" && !state.Phase.Completed()
}

// State says where the operation stands.
func (o Operation) State() State {
	state := o.app.Status.OperationState
	switch {
	case !isUnderWay(state) && o.app.Operation == nil:
		return Idle
	case !isUnderWay(state):
		return Requested
	case state.Phase == v1alpha1.OperationTerminating || !o.isStillRequested():
		return Withdrawn
	case state.FinishedAt != nil:
		return AwaitingRetry
	}
	return Running
}

// UnderWay returns the stored state of an operation that has started and not ended, or nil.
func (o Operation) UnderWay() *v1alpha1.OperationState {
	if state := o.app.Status.OperationState; isUnderWay(state) {
		return state
	}
	return nil
}

// Deploys reports whether the operation under way puts these inputs' objects in their place.
func (o Operation) Deploys(current Inputs) bool {
	state := o.UnderWay()
	return state != nil && current.Output != "" && attemptOf(state).deploysTheSame(current)
}

// IsOutdated reports whether the operation under way is known to deploy something other than these inputs.
// One that Argo CD began does not say what it deploys.
func (o Operation) IsOutdated(current Inputs) bool {
	state := o.UnderWay()
	return state != nil && info(state, infoTarget) != "" && !o.Deploys(current)
}

func (o Operation) isStillRequested() bool {
	request := o.app.Operation
	return request != nil && resource.Equal(asRecorded(request), asRecorded(&o.app.Status.OperationState.Operation))
}

// enter checks a transition. One that the table lacks is a bug, and fails this app's reconcile alone.
func (o Operation) enter(transition string) *v1alpha1.OperationState {
	if state := o.State(); !slices.Contains(transitions[transition], state) {
		panic(fmt.Sprintf("an operation that is %s cannot %s", state, transition))
	}
	return o.app.Status.OperationState
}

// Start claims the request. Unless its plan IsSimple, store the app, with an optimistic lock, before the first side effect.
func (o Operation) Start(inputs Inputs, sources []v1alpha1.ApplicationSource, revisions []string) {
	o.enter("Start")
	result := &v1alpha1.SyncOperationResult{ManagedNamespaceMetadata: managedNamespaceMetadata(o.app)}
	if o.app.Spec.HasMultipleSources() {
		result.Sources = sources
		result.Revisions = revisions
	} else if len(sources) > 0 {
		result.Source = &sources[0]
		result.Revision = cmp.Or(revisions...)
	}
	state := &v1alpha1.OperationState{
		Operation:  asRecorded(o.app.Operation),
		Phase:      v1alpha1.OperationRunning,
		StartedAt:  metav1.Now().Rfc3339Copy(),
		SyncResult: result,
	}
	setInfo(state, infoRun, shortDigest(o.app.UID, o.app.ResourceVersion))
	setInfo(state, infoTarget, inputs.Output)
	setInfo(state, infoDestination, inputs.Destination)

	// An operation whose sources did not render will end before it has tried anything.
	if isPartial(&state.Operation) || inputs.Output == "" {
		carryAttempt(state, LastAttempt(o.app))
	}
	notes := NotesOf(o.app)
	o.app.Status.OperationState = state
	o.storeNotes(notes)
}

func (o Operation) succeed(message string) {
	state := o.enter("succeed")
	o.end(v1alpha1.OperationSucceeded, message)
	if !isPartial(&state.Operation) {
		o.addHistory(state)
	}
}

// FindDone ends an operation whose objects are in the cluster already.
func (o Operation) FindDone() { o.succeed("found synced after a restart") }

// fail ends a try, and schedules the next one if the operation has retries left.
func (o Operation) fail(message string) {
	state := o.enter("fail")
	strategy := state.Operation.Retry
	retriesAreSpent := strategy.Limit >= 0 && state.RetryCount >= strategy.Limit
	if retriesAreSpent || state.Operation.Sync.DryRun {
		if state.RetryCount > 0 {
			message = fmt.Sprintf("%s (retried %d times)", message, state.RetryCount)
		}
		o.end(v1alpha1.OperationFailed, message)
		return
	}

	delay, err := retryDelay(strategy.Backoff, state.RetryCount+1)
	if err != nil {
		o.end(v1alpha1.OperationFailed, fmt.Sprintf("%s (not retried: %v)", message, err))
		return
	}
	state.RetryCount++
	// The status keeps only whole seconds, so the time is rounded up.
	state.FinishedAt = new(metav1.NewTime(time.Now().Add(time.Second - 1)).Rfc3339Copy())
	state.Message = fmt.Sprintf("%s. Retry %d follows in %s", message, state.RetryCount, delay)
}

// RetryAt is when the next try of an operation that is AwaitingRetry is due.
func (o Operation) RetryAt() time.Time {
	state := o.app.Status.OperationState
	// A backoff that cannot be read ends the operation at its next failure.
	delay, _ := retryDelay(state.Operation.Retry.Backoff, state.RetryCount)
	return state.FinishedAt.Add(delay)
}

// Retry begins the next try, with no results.
func (o Operation) Retry() {
	state := o.enter("Retry")
	state.FinishedAt = nil
	state.SyncResult.Resources = nil
	dropInfo(state, infoMissingKinds)
}

// Abandon ends an operation before its time, through no fault of its inputs. An automated sync follows if one is due.
func (o Operation) Abandon(phase v1alpha1.OperationPhase, message string) {
	state := o.enter("Abandon")
	if isPartial(&state.Operation) {
		carryAttempt(state, LastAttempt(o.app))
	}
	setInfo(state, infoAttempt, noAttempt)
	o.end(phase, message)
}

// Refuse ends a request that has not started. The last real attempt still counts.
func (o Operation) Refuse(message string) {
	o.Start(Inputs{}, o.app.Spec.AllSources(), nil)
	setInfo(o.app.Status.OperationState, v1alpha1.InfoRefused, "true")
	o.Abandon(v1alpha1.OperationFailed, message)
}

// Replace abandons an operation whose sources have changed. A person's request stays, and starts anew.
func (o Operation) Replace() {
	request := o.app.Operation
	o.Abandon(v1alpha1.OperationFailed, "replaced by newer sources, which are synced if they differ from the cluster")
	if !request.InitiatedBy.Automated {
		o.app.Operation = request.DeepCopy()
		// Whoever overruled a freeze has not seen the newer sources.
		o.app.Operation.DropInfo(v1alpha1.InfoOverrulesFreeze)
	}
}

func (o Operation) terminate() {
	state := o.enter("terminate")
	// The rollback may yet be refused, and automation must then take up what it had begun.
	if next := o.app.Operation; next != nil && !o.isStillRequested() && state.Operation.InitiatedBy.Automated {
		if _, isRollback := next.InfoNamed(v1alpha1.InfoPin); isRollback {
			o.Abandon(v1alpha1.OperationFailed, "replaced by a rollback")
			return
		}
	}
	o.end(v1alpha1.OperationFailed, "the operation was terminated")
}

func (o Operation) end(phase v1alpha1.OperationPhase, message string) {
	// A request that has overwritten this one is left to start next.
	if o.isStillRequested() {
		o.app.Operation = nil
	}
	state := o.app.Status.OperationState
	state.Phase = phase
	state.Message = message
	state.FinishedAt = new(metav1.Now().Rfc3339Copy())
}

func (o Operation) addHistory(state *v1alpha1.OperationState) {
	result := state.SyncResult
	entry := v1alpha1.RevisionHistory{
		Revision:        result.Revision,
		Revisions:       result.Revisions,
		Source:          result.Source,
		Sources:         result.Sources,
		DeployStartedAt: &state.StartedAt,
		DeployedAt:      *state.FinishedAt,
		InitiatedBy:     state.Operation.InitiatedBy,
	}
	history := o.app.Status.History
	if len(history) > 0 {
		entry.ID = history[len(history)-1].ID + 1
	}
	history = append(history, entry)

	limit := int64(defaultHistoryLimit)
	if o.app.Spec.RevisionHistoryLimit != nil {
		limit = max(*o.app.Spec.RevisionHistoryLimit, 0)
	}
	dropped := max(int64(len(history))-limit, 0)
	o.app.Status.History = history[dropped:]
	o.noteEntry(entry.ID, &state.Operation)
}

func retryDelay(backoff *v1alpha1.Backoff, retry int64) (time.Duration, error) {
	backoff = cmp.Or(backoff, &v1alpha1.Backoff{})
	first, err := parseBackoff(cmp.Or(backoff.Duration, "5s"))
	if err != nil {
		return 0, err
	}
	longest, err := parseBackoff(cmp.Or(backoff.MaxDuration, "3m"))
	if err != nil {
		return 0, err
	}
	factor := int64(2)
	if backoff.Factor != nil {
		factor = max(*backoff.Factor, 1)
	}
	delay := float64(max(first, 1)) * math.Pow(float64(factor), float64(retry-1))
	return time.Duration(min(delay, float64(longest))), nil
}

// parseBackoff takes a plain number for seconds, as Argo CD does.
func parseBackoff(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("correct retry.backoff: %w", err)
	}
	return duration, nil
}

// asRecorded is a request as the status shows it. Its manifests are left out, because they may hold Secrets.
func asRecorded(request *v1alpha1.Operation) v1alpha1.Operation {
	recorded := *request.DeepCopy()
	recorded.Info = slices.DeleteFunc(recorded.Info, func(entry v1alpha1.Info) bool { return strings.HasPrefix(entry.Name, infoPrefix) })
	recorded.Sync = cmp.Or(recorded.Sync, &v1alpha1.SyncOperation{})
	recorded.Sync.Manifests = nil
	return recorded
}

// IsSameRun reports whether two states are of one operation. Their times alone cannot tell, since those keep only whole seconds.
func IsSameRun(a, b *v1alpha1.OperationState) bool {
	return a.FinishedAt.Equal(b.FinishedAt) && info(a, infoRun) == info(b, infoRun)
}

func info(state *v1alpha1.OperationState, name string) string {
	for _, entry := range state.Operation.Info {
		if entry.Name == name {
			return entry.Value
		}
	}
	return ""
}

func setInfo(state *v1alpha1.OperationState, name, value string) {
	dropInfo(state, name)
	state.Operation.Info = slices.Concat(state.Operation.Info, []v1alpha1.Info{{Name: name, Value: value}})
}

func dropInfo(state *v1alpha1.OperationState, name string) {
	state.Operation.Info = slices.DeleteFunc(state.Operation.Info, func(entry v1alpha1.Info) bool { return entry.Name == name })
}
