package live

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	kjson "sigs.k8s.io/json"
)

const (
	pageSize = "500"
	// quietFailures is how many failures in a row pass unreported, since a report wakes every app.
	quietFailures = 3
)

// sink takes what a reflector learns.
type sink interface {
	// listed gets each object of a list, and endList its version, or "" if it broke off.
	listed(object *unstructured.Unstructured)
	endList(version string)
	event(change watch.EventType, object *unstructured.Unstructured)
	// report gets nil once the watch works.
	report(err error)
}

// reflector lists and watches one kind. Unlike client-go's it holds no more
// than a page of whole objects, and its lists are never stale.
type reflector struct {
	client       *client
	at           endpoint
	namespace    string
	metadataOnly bool
	sink         sink

	version  string
	failures int
}

var errRelist = errors.New("the watch expired")

func (r *reflector) run(ctx context.Context) {
	for {
		started := time.Now()
		err := r.listAndWatch(ctx)
		pause := firstRetry
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errRelist) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
			r.version = ""
		case apierrors.IsForbidden(err) && r.metadataOnly:
			return
		case err != nil:
			if r.failures++; r.failures > quietFailures || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || time.Since(started) > patience {
				r.sink.report(err)
			}
			pause = min(firstRetry<<min(r.failures, 10), maxRetry)
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

func (r *reflector) request(metadataKind string) *rest.Request {
	request := r.client.request(http.MethodGet, r.at, r.namespace, "")
	if r.metadataOnly {
		request.SetHeader("Accept", "application/json;as="+metadataKind+";g=meta.k8s.io;v=v1")
	}
	return request
}

func (r *reflector) listAndWatch(ctx context.Context) error {
	if r.version == "" {
		version, err := r.list(ctx)
		if r.sink.endList(version); err != nil {
			return err
		}
		r.version = version
	}
	stream, err := r.request("PartialObjectMetadata").
		Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", r.version).Stream(ctx)
	if err != nil {
		return r.client.explain(err)
	}
	defer stream.Close()
	r.failures = 0
	r.sink.report(nil)
	for decoder := kjson.NewDecoderCaseSensitivePreserveInts(stream); ; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object map[string]any  `json:"object"`
		}
		// A stream that ends or breaks is resumed from the last version.
		if decoder.Decode(&event) != nil {
			return nil
		}
		if event.Type == watch.Error {
			return errRelist
		}
		object := &unstructured.Unstructured{Object: event.Object}
		r.version = object.GetResourceVersion()
		r.sink.event(event.Type, object)
	}
}

func (r *reflector) list(ctx context.Context) (version string, err error) {
	for next := ""; ; {
		request := r.request("PartialObjectMetadataList").Param("limit", pageSize)
		if next != "" {
			request.Param("continue", next)
		}
		page, err := r.client.do(ctx, request)
		if err != nil {
			return "", err
		}
		for _, object := range itemsOf(page, r.at) {
			r.sink.listed(object)
		}
		if next = page.GetContinue(); next == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// itemsOf gives a list's items their kind, which the API server leaves out for built-in ones.
func itemsOf(list *unstructured.Unstructured, at endpoint) []*unstructured.Unstructured {
	items, _ := list.Object["items"].([]any)
	objects := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		content, _ := item.(map[string]any)
		objects[i] = &unstructured.Unstructured{Object: content}
		objects[i].SetGroupVersionKind(at.GroupVersionKind)
	}
	return objects
}

// apiChanges is the sink for CRDs and APIServices.
type apiChanges struct{ cluster *cluster }

func (*apiChanges) listed(*unstructured.Unstructured) {}
func (*apiChanges) report(error)                      {}

func (a *apiChanges) endList(version string) {
	if version != "" {
		a.cluster.requestDiscovery()
	}
}

func (a *apiChanges) event(change watch.EventType, _ *unstructured.Unstructured) {
	if change != watch.Bookmark {
		a.cluster.requestDiscovery()
	}
}
