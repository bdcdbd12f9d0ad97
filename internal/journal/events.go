package journal

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	// maxQueued is above what a fleet of the largest supported size records in one rollout.
	maxQueued = 50_000

	firstRetry = 200 * time.Millisecond
	maxRetry   = 10 * time.Second
	// flushTime is how long a process that is stopping goes on writing.
	flushTime = 3 * time.Second
	// maxNamePrefix leaves room for the suffix within the 253 characters of a name.
	maxNamePrefix = 230
)

var droppedEvents = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "flotilla_events_dropped_total",
	Help: "Events that the API server refused, or that found their queue full.",
})

// Events writes Events in the background. client-go's recorder will not do: it drops
// Events once a thousand are waiting, and after a burst of 25 about one object.
type Events struct {
	client typedcorev1.EventsGetter
	log    *slog.Logger
	// Warnings and deletions have a queue of their own, so that they never wait behind a large rollout.
	urgent, routine chan *queuedEvent
	serial          atomic.Int64
}

// NewEvents makes Events that are written while Run runs.
func NewEvents(client typedcorev1.EventsGetter, log *slog.Logger) *Events {
	events := &Events{
		client:  client,
		log:     log,
		urgent:  make(chan *queuedEvent, maxQueued),
		routine: make(chan *queuedEvent, maxQueued),
	}
	events.serial.Store(time.Now().UnixNano())
	return events
}

// queuedEvent takes a third of an Event's memory, and a large rollout queues thousands.
type queuedEvent struct {
	subject                    corev1.ObjectReference
	eventType, reason, message string
	at                         metav1.Time
	serial                     int64
}

func (q *queuedEvent) event() *corev1.Event {
	prefix := strings.TrimRight(q.subject.Name[:min(len(q.subject.Name), maxNamePrefix)], ".-")
	return &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: q.subject.Namespace, Name: fmt.Sprintf("%s.%x", prefix, q.serial)},
		InvolvedObject:      q.subject,
		Type:                q.eventType,
		Reason:              q.reason,
		Message:             q.message,
		Count:               1,
		FirstTimestamp:      q.at,
		LastTimestamp:       q.at,
		Source:              corev1.EventSource{Component: "flotilla"},
		ReportingController: "flotilla",
	}
}

func (e *Events) add(subject corev1.ObjectReference, eventType, reason, message string) {
	queued := &queuedEvent{subject: subject, eventType: eventType, reason: reason, message: message, at: metav1.Now(), serial: e.serial.Add(1)}
	queue := e.routine
	if eventType == corev1.EventTypeWarning || reason == ReasonDeleted {
		queue = e.urgent
	}
	select {
	case queue <- queued:
	default:
		e.drop(queued.event(), "too many Events are waiting")
	}
}

// Run writes Events until the context ends, and then for a short while longer if some are left.
func (e *Events) Run(ctx context.Context) {
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTime, stop) })

	var workers sync.WaitGroup
	for _, queue := range []chan *queuedEvent{e.urgent, e.routine} {
		workers.Go(func() {
			for writing.Err() == nil && (ctx.Err() == nil || len(queue) > 0) {
				select {
				case queued := <-queue:
					e.write(writing, queued.event())
				case <-ctx.Done():
				}
			}
		})
	}
	workers.Wait()
}

// write tries until the API server has taken the Event, or has refused it for good.
func (e *Events) write(ctx context.Context, event *corev1.Event) {
	for delay := firstRetry; ; delay = min(2*delay, maxRetry) {
		_, err := e.client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
		if err == nil || apierrors.IsAlreadyExists(err) {
			return
		}
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			e.drop(event, err.Error())
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
	}
}

func (e *Events) drop(event *corev1.Event, cause string) {
	droppedEvents.Inc()
	subject := event.InvolvedObject
	e.log.Warn("Could not record an Event",
		"object", subject.Kind+" "+subject.Namespace+"/"+subject.Name, "reason", event.Reason, "message", event.Message, "cause", cause)
}
