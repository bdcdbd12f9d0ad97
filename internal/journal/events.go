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
	urgent, routine chan *corev1.Event
	serial          atomic.Int64
}

// NewEvents makes Events that are written while Run runs.
func NewEvents(client typedcorev1.EventsGetter, log *slog.Logger) *Events {
	events := &Events{
		client:  client,
		log:     log,
		urgent:  make(chan *corev1.Event, maxQueued),
		routine: make(chan *corev1.Event, maxQueued),
	}
	events.serial.Store(time.Now().UnixNano())
	return events
}

func (e *Events) add(subject corev1.ObjectReference, eventType, reason, message string) {
	prefix := strings.TrimRight(subject.Name[:min(len(subject.Name), maxNamePrefix)], ".-")
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: subject.Namespace, Name: fmt.Sprintf("%s.%x", prefix, e.serial.Add(1))},
		InvolvedObject:      subject,
		Type:                eventType,
		Reason:              reason,
		Message:             message,
		Count:               1,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Source:              corev1.EventSource{Component: "flotilla"},
		ReportingController: "flotilla",
	}
	queue := e.routine
	if eventType == corev1.EventTypeWarning || reason == ReasonDeleted {
		queue = e.urgent
	}
	select {
	case queue <- event:
	default:
		e.drop(event, "too many Events are waiting")
	}
}

// Run writes Events until the context ends, and then for a short while longer if some are left.
func (e *Events) Run(ctx context.Context) {
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTime, stop) })

	var workers sync.WaitGroup
	for _, queue := range []chan *corev1.Event{e.urgent, e.routine} {
		workers.Go(func() {
			for writing.Err() == nil && (ctx.Err() == nil || len(queue) > 0) {
				select {
				case event := <-queue:
					e.write(writing, event)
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
