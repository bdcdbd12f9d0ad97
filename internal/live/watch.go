package live

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/flotilla-cd/flotilla/internal/kubejson"
)

const (
	// longWatch, or up to twice that, is how long a watch runs over HTTP/2, where pings notice a hang.
	longWatch = 30 * time.Minute
	// shortWatch is how long one runs over HTTP/1.1. That has no pings, and bookmarks are a
	// minute apart at best, so the only timely sign of life is that the server ends the watch.
	shortWatch = 20 * time.Second
	// watchGrace is how far past its time a silent watch may run before it counts as hung.
	watchGrace = 10 * time.Second
	// stableWatch is how long a watch must stay open to count as working.
	stableWatch = 2 * time.Second
)

// The texts of these errors hold no version or address, so that an app's status rests while they recur.
var (
	errClosedEarly = errors.New("the server closed the watch early")
	errExpired     = errors.New("the watch's resource version has expired, or is unknown to the server")
)

const causeSilent = "it has stopped answering"

// watch follows the kind from r.version. It gives nil if the server ended it when its time was up.
func (r *reflector) watch(ctx context.Context) error {
	length := shortWatch
	if r.client.transport.pinged.Load() {
		length = wait.Jitter(longWatch, 1).Truncate(time.Second)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	hangTimer := time.AfterFunc(requestTimeout, cancel)
	defer hangTimer.Stop()

	requested := time.Now()
	stream, err := r.openWatch(ctx, length)
	if err != nil {
		return r.explainHang(ctx, err)
	}
	defer stream.Close()
	opened := time.Now()
	hangTimer.Reset(length + watchGrace)

	if r.streamFailing {
		// The last watches opened too, so this one must last before the apps hear that all is well.
		cancelReport := r.reportAfter(ctx, stableWatch, nil)
		defer cancelReport()
	} else {
		r.sink.report(nil)
	}

	due := opened.Add(length)
	err = r.readEvents(stream, func() {
		// A watch that is overdue but still brings events is working off a backlog.
		if time.Now().After(due) {
			hangTimer.Reset(watchGrace)
		}
	})

	if time.Since(opened) > stableWatch {
		r.failures = 0
	}
	r.streamFailing = r.failures >= quietFailures

	// A thousandth is allowed for a server whose clock runs faster than ours.
	ranItsTime := time.Since(requested) >= length-length/1000
	if ranItsTime && errors.Is(err, errClosedEarly) {
		return nil
	}
	return r.explainHang(ctx, err)
}

func (r *reflector) openWatch(ctx context.Context, length time.Duration) (io.ReadCloser, error) {
	cancelReport := r.reportIfUnanswered(ctx)
	defer cancelReport()

	stream, err := r.request("PartialObjectMetadata").
		Param("watch", "true").
		Param("allowWatchBookmarks", "true").
		Param("resourceVersion", r.version).
		Param("timeoutSeconds", strconv.Itoa(int(length.Seconds()))).
		Stream(ctx)
	if err != nil {
		return nil, r.client.classify(err)
	}
	return stream, nil
}

// explainHang replaces the error of a watch that was cancelled for its silence.
func (r *reflector) explainHang(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	// The idle connections are likely to hang too, and each would cost an attempt.
	r.client.closeIdleConnections()
	return r.client.unreachable(causeSilent)
}

// readEvents passes a stream's events to the sink, and says why the stream ended.
func (r *reflector) readEvents(stream io.Reader, afterEvent func()) error {
	events := kubejson.NewEvents(stream)
	for {
		event, err := events.Next()
		switch {
		case errors.Is(err, io.EOF):
			return errClosedEarly
		case errors.Is(err, kubejson.ErrNotAnEvent):
			return err
		case err != nil:
			return r.client.unreachable("the connection of a watch was lost")
		}

		content, err := r.reader.Object(event.Object)
		if err != nil {
			return kubejson.ErrNotAnEvent
		}
		object := &unstructured.Unstructured{Object: content}
		switch event.Type {
		case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
			r.version = object.GetResourceVersion()
			r.sink.event(event.Type, object)
			afterEvent()
		case watch.Error:
			return errorOfEvent(object)
		default:
			return kubejson.ErrNotAnEvent
		}
	}
}

func errorOfEvent(status *unstructured.Unstructured) error {
	err := apierrors.FromObject(status)
	if _, isStatus := errors.AsType[*apierrors.StatusError](err); !isStatus {
		// Its text would quote the object, which may be a Secret.
		return kubejson.ErrNotAnEvent
	}
	tooLarge := apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
	if tooLarge || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return errExpired
	}
	return err
}
