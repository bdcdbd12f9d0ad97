package controlplane

import (
	"context"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/kubejson"
)

// applicationSource lists and watches Applications for the informer. They are many and often written,
// and client-go would parse each event eight times.
type applicationSource struct {
	client    *rest.RESTClient
	namespace string
	// tolerant decodes what kubejson refuses.
	tolerant runtime.Decoder
}

func (s applicationSource) listerWatcher() toolscache.ListerWatcher {
	return &toolscache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
}

func (s applicationSource) request(options metav1.ListOptions) *rest.Request {
	return s.client.Get().Namespace(s.namespace).Resource("applications").VersionedParams(&options, metav1.ParameterCodec)
}

func (s applicationSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	result := s.request(options).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	list := &v1alpha1.ApplicationList{}
	if kubejson.Unmarshal(body, list) == nil && list.Kind == "ApplicationList" {
		return list, nil
	}
	return result.Get()
}

func (s applicationSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := s.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	decoder := &applicationEvents{body: body, events: kubejson.NewEvents(body), tolerant: s.tolerant}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(decoder, reporter), nil
}

// applicationEvents implements watch.Decoder.
type applicationEvents struct {
	body     io.Closer
	events   *kubejson.Events
	tolerant runtime.Decoder
}

func (d *applicationEvents) Decode() (watch.EventType, runtime.Object, error) {
	event, err := d.events.Next()
	if err != nil {
		return "", nil, err
	}
	app := &v1alpha1.Application{}
	if kubejson.Unmarshal(event.Object, app) == nil && app.Kind == v1alpha1.KindApplication {
		return event.Type, app, nil
	}
	// It is the Status of a watch that has failed, or an app that does not fit its type.
	object, err := runtime.Decode(d.tolerant, event.Object)
	return event.Type, object, err
}

func (d *applicationEvents) Close() { _ = d.body.Close() }
