package live

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/internal/kubejson"
)

const (
	pageSize = "500"

	firstRetry = 100 * time.Millisecond
	maxRetry   = 5 * time.Second
	// maxRelistDelay is the longer backoff for a kind that can be listed but not watched, since each try costs a list.
	maxRelistDelay = 15 * time.Second
	// quietFailures is how many failures in a row pass unreported, since a report wakes every app.
	quietFailures = 3

	// A request that has no answer after slowAnswer is reported, and goes on. One that
	// follows a hang gets only slowAnswerAfterHang, so that a hang shows within 45 seconds.
	slowAnswer          = 30 * time.Second
	slowAnswerAfterHang = 8 * time.Second
)

// sink takes what a reflector learns.
type sink interface {
	// A list starts with beginList, and ends with endList, or with abandonList if it broke off.
	beginList()
	listed(object *unstructured.Unstructured)
	endList(version string)
	abandonList()

	event(change watch.EventType, object *unstructured.Unstructured)
	// report gets nil once the watch works. It may be called from any goroutine.
	report(err error)
}

// reflector lists and watches one kind. Unlike client-go's it holds only
// one whole object at a time, and its lists are never stale.
//
// It resumes only a watch that ran its full time, and lists again after any other end. The
// cluster may have been restored or rebuilt meanwhile, and no resource version can tell that.
type reflector struct {
	client       *client
	at           endpoint
	namespace    string
	metadataOnly bool
	sink         sink
	reader       kubejson.Reader

	// version is where to resume. It is empty when a list is needed.
	version string
	// failures counts the attempts since a watch last worked.
	failures int
	// streamFailing says that the sink has been told of watches that open and then fail.
	streamFailing bool
	// connectionLost says that the last attempt ended with no word from the server.
	connectionLost bool
}

func (r *reflector) run(ctx context.Context) {
	// A sink only reads the objects.
	r.reader.SharesFieldSets = true
	for {
		err := catchPanic(ctx, func() error { return r.listAndWatch(ctx) })
		if ctx.Err() != nil {
			return
		}
		if r.metadataOnly && apierrors.IsForbidden(err) {
			// Discovery polls for kinds that are missing, and a census tries again at its own pace.
			logPanic(ctx, func() { r.sink.report(err) })
			return
		}
		if err == nil {
			continue
		}

		delay := r.failed(ctx, err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(delay, 0.2)):
		}
	}
}

// failed notes a failed attempt, and gives the delay before the next.
func (r *reflector) failed(ctx context.Context, err error) time.Duration {
	_, isUnreachable := errors.AsType[*UnreachableError](err)
	r.connectionLost = isUnreachable

	longestDelay := maxRetry
	if listed := r.version != ""; listed && !isUnreachable {
		longestDelay = maxRelistDelay
	}
	r.version = ""
	r.failures++

	if r.failures > quietFailures || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		logPanic(ctx, func() { r.sink.report(err) })
	}
	return min(firstRetry<<min(r.failures, 10), longestDelay)
}

// listAndWatch gives nil only for a watch that ran its full time.
func (r *reflector) listAndWatch(ctx context.Context) error {
	if r.version == "" {
		r.sink.beginList()
		version, err := r.list(ctx)
		if err != nil {
			r.sink.abandonList()
			return err
		}
		r.sink.endList(version)
		r.version = version
	}
	return r.watch(ctx)
}

func (r *reflector) request(metadataKind string) *rest.Request {
	request := r.client.request(http.MethodGet, r.at, r.namespace, "")
	if r.metadataOnly {
		request.SetHeader("Accept", "application/json;as="+metadataKind+";g=meta.k8s.io;v=v1")
	}
	return request
}

// list gives the list's resource version.
func (r *reflector) list(ctx context.Context) (string, error) {
	continueToken := ""
	for {
		page, err := r.listPage(ctx, continueToken)
		if err != nil {
			return "", err
		}
		continueToken = page.Continue
		if continueToken == "" {
			return page.ResourceVersion, nil
		}
	}
}

// listPage gives the sink each object as it arrives.
func (r *reflector) listPage(ctx context.Context, continueToken string) (kubejson.ListHeader, error) {
	request := r.request("PartialObjectMetadataList").Param("limit", pageSize)
	if continueToken != "" {
		request.Param("continue", continueToken)
	}

	cancelReport := r.reportIfUnanswered(ctx)
	defer cancelReport()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := r.client.open(ctx, request)
	if err != nil {
		return kubejson.ListHeader{}, err
	}
	defer body.Close()

	page, err := r.reader.EachObject(body, func(content map[string]any) { r.sink.listed(listedObject(content, r.at)) })
	if err != nil {
		return kubejson.ListHeader{}, r.client.classify(err)
	}
	return page, nil
}

// reportIfUnanswered tells the sink that the cluster is silent, unless it is cancelled in time.
func (r *reflector) reportIfUnanswered(ctx context.Context) (cancel func()) {
	delay := slowAnswer
	if r.connectionLost {
		delay = slowAnswerAfterHang
	}
	r.connectionLost = false
	return r.reportAfter(ctx, delay, r.client.unreachable(causeSilent))
}

// reportAfter reports to the sink after a delay. Once cancel has returned, the
// report has been made or never will be, so it cannot overwrite a later one.
func (r *reflector) reportAfter(ctx context.Context, delay time.Duration, err error) (cancel func()) {
	var mu sync.Mutex
	cancelled := false

	timer := time.AfterFunc(delay, func() {
		mu.Lock()
		defer mu.Unlock()
		if !cancelled {
			logPanic(ctx, func() { r.sink.report(err) })
		}
	})
	return func() {
		timer.Stop()
		mu.Lock()
		defer mu.Unlock()
		cancelled = true
	}
}

func itemsOf(list *unstructured.Unstructured, at endpoint) []*unstructured.Unstructured {
	items, _ := list.Object["items"].([]any)
	objects := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		content, _ := item.(map[string]any)
		objects[i] = listedObject(content, at)
	}
	return objects
}

// listedObject gives a list's item its kind, which the API server leaves out for built-in ones.
func listedObject(content map[string]any, at endpoint) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(at.GroupVersionKind)
	return object
}
