package controlplane

import (
	"context"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/internal/kubejson"
)

// decodeAs fills in an empty object of a kind. What kubejson refuses is left to the tolerant decoder, which makes a new object.
func decodeAs[T runtime.Object](kind string, empty T, data []byte, tolerant runtime.Decoder) (T, error) {
	err := kubejson.Unmarshal(data, empty)
	if err == nil && empty.GetObjectKind().GroupVersionKind().Kind == kind {
		return empty, nil
	}
	object, err := runtime.Decode(tolerant, data)
	decoded, hasKind := object.(T)
	if err == nil && !hasKind {
		err = fmt.Errorf("the API server sent a %T in place of an %s", object, kind)
	}
	return decoded, err
}

// openWatch parses each object once, with decode. The data is valid only until that returns.
func openWatch(
	ctx context.Context, request *rest.Request, tolerant runtime.Decoder, decode func(data []byte) (runtime.Object, error),
) (watch.Interface, error) {
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	decoder := &eventDecoder{body: body, events: kubejson.NewEvents(body), tolerant: tolerant, decode: decode}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(decoder, reporter), nil
}

// eventDecoder implements watch.Decoder.
type eventDecoder struct {
	body     io.Closer
	events   *kubejson.Events
	tolerant runtime.Decoder
	decode   func(data []byte) (runtime.Object, error)
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	event, err := d.events.Next()
	if err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		status, err := runtime.Decode(d.tolerant, event.Object)
		return event.Type, status, err
	}
	object, err := d.decode(event.Object)
	return event.Type, object, err
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
