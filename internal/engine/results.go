package engine

import (
	"fmt"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// results indexes the stored results of one try. A task has an entry once it was
// started. The entry's hookPhase, for ordinary objects too, says whether it is still awaited.
type results struct {
	stored    *v1alpha1.SyncOperationResult
	positions map[resultKey]int
}

type resultKey struct {
	key   resource.Key
	phase v1alpha1.SyncPhase
}

func keyOf(result *v1alpha1.ResourceResult) resource.Key {
	return resource.Key{Group: result.Group, Kind: result.Kind, Namespace: result.Namespace, Name: result.Name}
}

func newResults(stored *v1alpha1.SyncOperationResult) results {
	r := results{stored: stored, positions: map[resultKey]int{}}
	for i := range stored.Resources {
		result := &stored.Resources[i]
		r.positions[resultKey{keyOf(result), result.SyncPhase}] = i
	}
	return r
}

func (r results) isEmpty() bool { return len(r.stored.Resources) == 0 }

// of returns nil for a task that has not started. The pointer is valid until the next entry is added.
func (r results) of(t *task) *v1alpha1.ResourceResult {
	position, found := r.positions[resultKey{t.key, t.phase}]
	if !found {
		return nil
	}
	return &r.stored.Resources[position]
}

func (r results) add(t *task, code v1alpha1.ResultCode, phase v1alpha1.OperationPhase, message string) {
	result := v1alpha1.ResourceResult{
		Group:     t.key.Group,
		Kind:      t.key.Kind,
		Namespace: t.key.Namespace,
		Name:      t.key.Name,
		Status:    code,
		HookPhase: phase,
		SyncPhase: t.phase,
		Message:   message,
	}
	if t.Desired != nil {
		result.Version = t.Desired.Version
		result.Images = t.Desired.Images
	} else if t.Live != nil {
		result.Version = t.Live.Version
	}
	if t.action == actionHook {
		result.HookType = t.phase
	}
	r.positions[resultKey{t.key, t.phase}] = len(r.stored.Resources)
	r.stored.Resources = append(r.stored.Resources, result)
}

func (r results) fail(t *task, err error) {
	r.add(t, v1alpha1.ResultSyncFailed, v1alpha1.OperationFailed, err.Error())
}

func (r results) hasFailure() bool { return r.failure() != "" }

// failure describes what made the try fail. It is empty if nothing has.
func (r results) failure() string {
	var failed []*v1alpha1.ResourceResult
	for i := range r.stored.Resources {
		result := &r.stored.Resources[i]
		if result.HookPhase == v1alpha1.OperationFailed || result.HookPhase == v1alpha1.OperationError {
			failed = append(failed, result)
		}
	}
	if len(failed) == 0 {
		return ""
	}
	message := fmt.Sprintf("%s failed: %s", keyOf(failed[0]), failed[0].Message)
	if len(failed) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(failed)-1)
	}
	return message
}
