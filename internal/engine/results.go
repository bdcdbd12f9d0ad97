package engine

import (
	"fmt"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// results indexes an attempt's record. A task has an entry once it was started,
// and the entry's hookPhase, for ordinary objects too, says whether it is awaited.
type results struct {
	record    *v1alpha1.SyncOperationResult
	positions map[resultKey]int
}

type resultKey struct {
	key   resource.Key
	phase v1alpha1.SyncPhase
}

func keyOf(r *v1alpha1.ResourceResult) resource.Key {
	return resource.Key{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

func newResults(record *v1alpha1.SyncOperationResult) results {
	r := results{record: record, positions: map[resultKey]int{}}
	for i := range record.Resources {
		r.positions[resultKey{keyOf(&record.Resources[i]), record.Resources[i].SyncPhase}] = i
	}
	return r
}

func (r results) isEmpty() bool { return len(r.record.Resources) == 0 }

// of gives a pointer that holds until the next entry is added.
func (r results) of(t *task) *v1alpha1.ResourceResult {
	if position, found := r.positions[resultKey{t.key, t.phase}]; found {
		return &r.record.Resources[position]
	}
	return nil
}

func (r results) add(t *task, code v1alpha1.ResultCode, phase v1alpha1.OperationPhase, message string) {
	result := v1alpha1.ResourceResult{
		Group: t.key.Group, Kind: t.key.Kind, Namespace: t.key.Namespace, Name: t.key.Name,
		Status: code, HookPhase: phase, SyncPhase: t.phase, Message: message,
	}
	if t.desired != nil {
		result.Version, result.Images = t.desired.Version, t.desired.Images
	} else if t.live != nil {
		result.Version = t.live.Version
	}
	if t.action == actionHook {
		result.HookType = t.phase
	}
	r.positions[resultKey{t.key, t.phase}] = len(r.record.Resources)
	r.record.Resources = append(r.record.Resources, result)
}

func (r results) fail(t *task, err error) {
	r.add(t, v1alpha1.ResultSyncFailed, v1alpha1.OperationFailed, err.Error())
}

// failure describes what made the attempt fail, if anything has.
func (r results) failure() string {
	var first string
	others := 0
	for i := range r.record.Resources {
		result := &r.record.Resources[i]
		if result.HookPhase != v1alpha1.OperationFailed && result.HookPhase != v1alpha1.OperationError {
			continue
		}
		if first != "" {
			others++
		} else {
			first = fmt.Sprintf("%s failed: %s", keyOf(result), result.Message)
		}
	}
	if others > 0 {
		return fmt.Sprintf("%s (and %d more)", first, others)
	}
	return first
}
