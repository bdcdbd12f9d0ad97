// Package kubejson decodes what an API server sends, with the same results as client-go in a fraction of the time.
// After a restart, decoding every Application and live object is most of the controller's work.
package kubejson

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/watch"
)

// lenient accepts what client-go does. Not looking for duplicate names is also quicker.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Unmarshal decodes into an API type.
func Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into, lenient) }

// Event is one event of a watch, with its object still encoded.
type Event struct {
	Type   watch.EventType `json:"type"`
	Object jsontext.Value  `json:"object"`
}

// ErrNotAnEvent does not quote what was sent, which may be a Secret.
var ErrNotAnEvent = errors.New("the server sent something that is not a watch event")

// Events reads the body of a watch.
type Events struct {
	body    errorRecorder
	decoder *jsontext.Decoder
	event   Event
}

// NewEvents does not close the body.
func NewEvents(body io.Reader) *Events {
	events := &Events{body: errorRecorder{reader: body}}
	events.decoder = jsontext.NewDecoder(&events.body, lenient)
	return events
}

// Next waits for an event, whose Object is valid until the next call. It fails with io.EOF
// at the end of the watch, with the body's own error if that broke off, and otherwise with ErrNotAnEvent.
func (e *Events) Next() (Event, error) {
	e.event = Event{Object: e.event.Object[:0]}
	err := json.UnmarshalDecode(e.decoder, &e.event)
	switch {
	case err == nil && e.event.Object.Kind() == '{':
		return e.event, nil
	case err != nil && e.body.err != nil:
		return Event{}, e.body.err
	case errors.Is(err, io.EOF):
		return Event{}, io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Event{}, io.ErrUnexpectedEOF
	}
	return Event{}, ErrNotAnEvent
}

// errorRecorder tells a broken connection from a stream that cannot be decoded.
type errorRecorder struct {
	reader io.Reader
	err    error
}

func (e *errorRecorder) Read(buffer []byte) (int, error) {
	n, err := e.reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		e.err = err
	}
	return n, err
}
