package application

import (
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// longWait is how long a deletion waits for one app or parent before the status says so. Most waits are far shorter, and cost no write.
const longWait = 10 * time.Second

// deletionWait is what a deletion has been waiting for, and since when.
type deletionWait struct {
	awaited       string
	since         time.Time
	isForReplicas bool
}

// note begins a new wait for each thing, since a queue of renders that moves on is not worth a write for every app that waits.
// But the wait for a dead replica turns into one for a new leader, and that is still the same wait.
func (w *deletionWait) note(awaited string, isForReplicas bool) {
	isSameWait := awaited == w.awaited || (w.isForReplicas && isForReplicas)
	if !isSameWait {
		w.since = time.Now()
	}
	w.awaited = awaited
	w.isForReplicas = isForReplicas
}

// showLongWait names the app or the parent that the deletion of some objects is waiting for, once that has lasted.
func (p *pass) showLongWait(awaited string, waiting []resource.Key) {
	p.record.deletionWait.note(awaited, awaited != "" && p.Fleet.Peers.Lag())
	if awaited == "" {
		p.record.hasFoundOwnHolds = true
		return
	}
	showAt := p.record.deletionWait.since.Add(longWait)
	if time.Now().Before(showAt) {
		p.requeue.At(showAt)
		p.keepInheritedHolds(awaited, waiting)
		return
	}
	p.conditions.Add(v1alpha1.ConditionDeletionHeld, describeWait(awaited))
}

func describeWait(awaited string) string {
	return fmt.Sprintf("deletions wait until %s has rendered, because objects may have moved there: see its status, or a replica's log", awaited)
}

// keepInheritedHolds goes on showing the last process's holds, which this one can find again only once the other apps have rendered.
// That leaves out a mass deletion, which is shown from its annotation, and any hold of an object that no longer waits.
func (p *pass) keepInheritedHolds(awaited string, waiting []resource.Key) {
	if p.record.hasFoundOwnHolds {
		return
	}
	for _, condition := range p.stored.Status.Conditions {
		if condition.Type != v1alpha1.ConditionDeletionHeld {
			continue
		}
		isSameWait := condition.Message == describeWait(awaited)
		holdsWaitingObject := slices.ContainsFunc(waiting, func(key resource.Key) bool { return engine.IsHoldOf(key, condition.Message) })
		if isSameWait || holdsWaitingObject {
			p.conditions.Add(condition.Type, condition.Message)
		}
	}
}
