package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/argoproj/notifications-engine/pkg/services"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	maxQueued = 10_000
	// A call that takes longer than slowCall shows as a trouble, and one that takes longer than maxCall is given up.
	// The library's calls cannot be cancelled, and Slack's and Opsgenie's wait inside for as long as Retry-After says.
	slowCall = 10 * time.Second
	maxCall  = 10 * time.Minute

	firstBackoff      = time.Second
	maxServiceBackoff = time.Minute
	maxMessageBackoff = 10 * time.Minute
)

// delivery has a queue and a goroutine for each service that has messages, so that a dead one holds up no other.
type delivery struct {
	ctx      context.Context
	options  Options
	configOf func(team string) *Config

	mu     sync.Mutex
	queues map[queueName]*queue
	// parcels holds each subject's messages, by ID, from their first offer until its stored outbox no longer has them.
	parcels map[types.UID]map[string]*parcel
}

type queueName struct{ team, service string }

func (q queueName) String() string {
	if q.team == "" {
		return q.service
	}
	return q.team + "/" + q.service
}

// parcel is one message on its way.
type parcel struct {
	message
	subject Subject
	dueAt   time.Time

	// isSettled is true once it has been delivered, given up or withdrawn.
	isSettled bool
	// isWithheld is true once it is another replica's to deliver, and isSending while a try is under way.
	isWithheld, isSending bool

	backoff backoff
	failure string
	// isFaulty is true if its last failure was its own, and not the service's.
	isFaulty bool
}

// backoff counts failures in a row.
type backoff struct {
	failures  int
	notBefore time.Time
}

func (b *backoff) fail(longest, retryAfter time.Duration) {
	const maxDoublings = 10
	b.notBefore = time.Now().Add(max(min(firstBackoff<<min(b.failures, maxDoublings), longest), retryAfter))
	b.failures++
}

func newDelivery(ctx context.Context, options Options, configOf func(string) *Config) *delivery {
	return &delivery{ctx: ctx, options: options, configOf: configOf, queues: map[queueName]*queue{}, parcels: map[types.UID]map[string]*parcel{}}
}

func (d *delivery) offer(subject Subject, box outbox) {
	d.mu.Lock()
	defer d.mu.Unlock()
	uid := subject.Object.GetUID()
	known := d.parcels[uid]
	if len(box) == 0 && known == nil {
		return
	}
	if known == nil {
		known = map[string]*parcel{}
		d.parcels[uid] = known
	}

	stored := sets.New[string]()
	for _, e := range box {
		for _, m := range e.Messages {
			// An outbox can be edited, and must not send through another team's services.
			if m.Team != "" && m.Team != subject.Object.GetNamespace() {
				continue
			}
			stored.Insert(m.ID)
			if known[m.ID] != nil {
				continue
			}
			p := &parcel{message: m, subject: subject, dueAt: e.At.Time}
			p.subject.Object = e.asItWas(subject.Object)
			if d.queueFor(m).add(p) {
				known[m.ID] = p
			}
		}
	}
	for id, p := range known {
		if !stored.Has(id) {
			p.isSettled = true
			delete(known, id)
		}
	}
	if len(known) == 0 {
		delete(d.parcels, uid)
	}
}

func (d *delivery) queueFor(m message) *queue {
	name := queueName{team: m.Team, service: m.Service}
	if d.queues[name] == nil {
		d.queues[name] = newQueue(name)
		go d.serve(d.queues[name])
	}
	return d.queues[name]
}

func (d *delivery) standing(subject Subject, id string) (isSettled, isFailing bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.parcels[subject.Object.GetUID()][id]
	if p == nil {
		return false, false
	}
	return p.isSettled, !p.isSettled && p.failure != ""
}

func (d *delivery) has(uid types.UID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.parcels[uid] != nil
}

// failureOf picks the same of several failures each time, so that the status does not change.
func (d *delivery) failureOf(subject Subject) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var failures []string
	for _, p := range d.parcels[subject.Object.GetUID()] {
		if !p.isSettled && p.failure != "" {
			to := strings.TrimSuffix(p.Service+":"+p.Recipient, ":")
			failures = append(failures, fmt.Sprintf("a message to %s has yet to be delivered, and is tried again: %s", to, p.failure))
		}
	}
	if len(failures) == 0 {
		return ""
	}
	return slices.Min(failures)
}

func (d *delivery) forget(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.parcels, uid)
}

// serve delivers one message at a time, and ends when the queue is empty.
func (d *delivery) serve(q *queue) {
	for {
		p, wait, isOpen := d.take(q)
		if !isOpen {
			return
		}
		if p != nil {
			d.try(q, p)
			d.mu.Lock()
			p.isSending = false
			d.mu.Unlock()
			continue
		}
		select {
		case <-d.ctx.Done():
			return
		case <-q.changed:
		// The wait is cut short so that a mended configuration is noticed.
		case <-time.After(min(wait, time.Second)):
		}
	}
}

func (d *delivery) take(q *queue) (next *parcel, wait time.Duration, isOpen bool) {
	config := d.configOf(q.name.team)
	d.mu.Lock()
	defer d.mu.Unlock()
	q.useConfig(config)
	for _, turnedAway := range q.tidy() {
		d.options.Wake(turnedAway)
	}
	queued.WithLabelValues(q.name.String()).Set(float64(len(q.parcels)))
	if len(q.parcels) == 0 || d.ctx.Err() != nil {
		delete(d.queues, q.name)
		return nil, 0, false
	}
	next, wait = q.next(time.Now())
	if next != nil {
		next.isSending = true
	}
	return next, wait, true
}

func (d *delivery) try(q *queue, p *parcel) {
	if time.Since(p.dueAt) > maxAge {
		d.logDrop(p.subject, p.message, "it could not be delivered within a day")
		d.settle(p)
		return
	}
	isAboutTheMessage, err := d.send(q, p)
	if err == nil {
		deliveries.WithLabelValues(q.name.String(), "delivered").Inc()
		d.options.Log.Info("Notified", p.logFields()...)
		d.mu.Lock()
		q.backoff = backoff{}
		d.mu.Unlock()
		d.settle(p)
		return
	}

	deliveries.WithLabelValues(q.name.String(), "failed").Inc()
	d.options.Log.Warn("Cannot notify, and will try again", append(p.logFields(), "cause", err.Error())...)
	var retryAfter time.Duration
	if refused, isRefusal := errors.AsType[*refusal](err); isRefusal {
		retryAfter = refused.retryAfter
	}
	d.mu.Lock()
	p.backoff.fail(maxMessageBackoff, retryAfter)
	p.isFaulty = isAboutTheMessage
	if !isAboutTheMessage {
		q.backoff.fail(maxServiceBackoff, retryAfter)
		q.notBeforeAnyConfig = time.Now().Add(retryAfter)
	}
	d.mu.Unlock()
	d.showFailure(q, p, describeFailure(err, p.Team), isAboutTheMessage)
}

// send reports whether a failure says nothing about the service.
func (d *delivery) send(q *queue, p *parcel) (isAboutTheMessage bool, err error) {
	config := d.configOf(p.Team)
	if config == nil {
		return false, errors.New("its namespace has no notification settings")
	}
	to, err := config.usable(p.Service)
	if err != nil {
		return false, mistake{err}
	}
	var notification *services.Notification
	err = recovering(func() (err error) {
		notification, err = config.format(p.subject, p.Templates, to, p.Recipient)
		return err
	})
	if err != nil {
		return true, mistake{errors.New(config.Redact(err.Error()))}
	}

	if d.options.ConfirmLeases != nil {
		if err := d.options.ConfirmLeases(d.ctx); err != nil {
			return false, err
		}
	}
	result := make(chan error, 1)
	heard := &replies{}
	go func() { result <- config.send(to, notification, p.Recipient, heard) }()
	slow := time.After(slowCall)
	tooSlow := time.After(maxCall)
	for {
		select {
		case err := <-result:
			refused, isRefusal := errors.AsType[*refusal](err)
			return isRefusal && refused.isAboutTheMessage(), err
		case <-slow:
			d.showFailure(q, p, "it is slow to answer", false)
		case <-tooSlow:
			pause := heard.pause()
			if pause == 0 {
				return false, fmt.Errorf("it gave no answer in %s", maxCall)
			}
			tooSlow = time.After(pause + maxCall)
		case <-d.ctx.Done():
			return false, d.ctx.Err()
		}
	}
}

// showFailure tells the subject of one message, or with a failure of the service, of all that wait for it.
func (d *delivery) showFailure(q *queue, failed *parcel, failure string, isAboutTheMessage bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	affected := q.parcels
	if isAboutTheMessage {
		affected = []*parcel{failed}
	}
	for _, p := range affected {
		// Each change costs the subject a write, so only a message's own failure replaces an earlier one.
		if p.failure == "" || (p == failed && p.failure != failure) {
			p.failure = failure
			d.options.Wake(p.subject)
		}
	}
}

func (d *delivery) settle(p *parcel) {
	d.mu.Lock()
	p.isSettled = true
	d.mu.Unlock()
	d.options.Delivered(p.subject)
}

func (d *delivery) logDrop(subject Subject, m message, cause string) {
	deliveries.WithLabelValues(queueName{team: m.Team, service: m.Service}.String(), "dropped").Inc()
	dropped := parcel{message: m, subject: subject}
	d.options.Log.Warn("Dropped a notification", append(dropped.logFields(), "cause", cause)...)
}

func (p *parcel) logFields() []any {
	key := "parent"
	if p.subject.app() != nil {
		key = "app"
	}
	name := p.subject.Object.GetNamespace() + "/" + p.subject.Object.GetName()
	return []any{key, name, "trigger", p.Trigger, "service", p.Service, "recipient", p.Recipient}
}
