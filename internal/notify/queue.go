package notify

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// queue holds one service's messages, oldest first. The delivery's mutex guards it.
type queue struct {
	name    queueName
	parcels []*parcel
	// turnedAway holds the subjects that found it full. Their messages wait in their outboxes.
	turnedAway map[types.UID]Subject
	changed    chan struct{}

	backoff backoff
	// notBeforeAnyConfig is what the service has asked for with Retry-After, which no new configuration changes.
	notBeforeAnyConfig time.Time
	config             *Config
}

func newQueue(name queueName) *queue {
	return &queue{name: name, turnedAway: map[types.UID]Subject{}, changed: make(chan struct{}, 1)}
}

func (q *queue) add(p *parcel) bool {
	if len(q.parcels) >= maxQueued {
		q.turnedAway[p.subject.Object.GetUID()] = p.subject
		return false
	}
	q.parcels = append(q.parcels, p)
	select {
	case q.changed <- struct{}{}:
	default:
	}
	return true
}

// useConfig ends all backing off once the configuration has changed, since that may have mended the cause.
func (q *queue) useConfig(config *Config) {
	if q.config == config {
		return
	}
	q.config = config
	q.backoff = backoff{notBefore: q.notBeforeAnyConfig}
	for _, p := range q.parcels {
		p.backoff = backoff{}
	}
}

// tidy drops what is settled. It returns the subjects that were turned away, once there is room for them.
func (q *queue) tidy() []Subject {
	q.parcels = slices.DeleteFunc(q.parcels, func(p *parcel) bool { return p.isSettled || p.isWithheld })
	if len(q.parcels) > maxQueued/2 {
		return nil
	}
	waiting := slices.Collect(maps.Values(q.turnedAway))
	clear(q.turnedAway)
	return waiting
}

// next picks the message to try now, or else says how long to wait.
//
// A message that has failed goes last, and before it go the others to its recipient, so that one bad recipient
// holds up no other. One subject's messages to one recipient keep their order, unless one is faulty itself.
func (q *queue) next(now time.Time) (*parcel, time.Duration) {
	if now.Before(q.backoff.notBefore) {
		return nil, q.backoff.notBefore.Sub(now)
	}
	type conversation struct {
		subject   types.UID
		recipient string
	}
	begun := sets.New[conversation]()
	doubted := sets.New[string]()
	var best *parcel
	wait := maxMessageBackoff
	for _, p := range q.parcels {
		own := conversation{p.subject.Object.GetUID(), p.Recipient}
		switch {
		case begun.Has(own):
			continue
		case p.backoff.failures == 0 && !doubted.Has(p.Recipient):
			return p, 0
		case now.Before(p.backoff.notBefore):
			wait = min(wait, p.backoff.notBefore.Sub(now))
		case best == nil || p.backoff.failures < best.backoff.failures:
			best = p
		}
		if !p.isFaulty {
			begun.Insert(own)
			doubted.Insert(p.Recipient)
		}
	}
	return best, wait
}
