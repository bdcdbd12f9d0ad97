package kubejson

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrNotAList does not quote what was sent, which may be a Secret.
var ErrNotAList = errors.New("the server sent something that is not a list")

// ListHeader is a list without its items.
type ListHeader struct {
	Kind string
	metav1.ListMeta
}

// EachItem reads a list as it arrives, so that it is never in memory whole. An item is valid until visit returns.
// It fails with visit's error, with the body's own if that broke off, and otherwise with ErrNotAList.
func EachItem(body io.Reader, visit func(item []byte) error) (ListHeader, error) {
	var visitErr error
	header, err := readList(body, &jsontext.Decoder{}, func(decoder *jsontext.Decoder) error {
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		visitErr = visit(item)
		return visitErr
	})
	if visitErr != nil {
		return header, visitErr
	}
	return header, err
}

// EachObject is EachItem for objects of any kind, which visit may keep.
func (r *Reader) EachObject(body io.Reader, visit func(object map[string]any)) (ListHeader, error) {
	defer r.release()
	return readList(body, &r.decoder, func(decoder *jsontext.Decoder) error {
		object, err := r.object(decoder)
		if err == nil {
			visit(object)
		}
		return err
	})
}

func readList(body io.Reader, decoder *jsontext.Decoder, readItem func(*jsontext.Decoder) error) (ListHeader, error) {
	recorded := &errorRecorder{reader: body}
	decoder.Reset(recorded, lenient)
	header, err := readListFields(decoder, readItem)
	switch {
	case err == nil:
		return header, nil
	case recorded.err != nil:
		return ListHeader{}, recorded.err
	}
	return ListHeader{}, ErrNotAList
}

func readListFields(decoder *jsontext.Decoder, readItem func(*jsontext.Decoder) error) (header ListHeader, err error) {
	if err := expect(decoder, '{'); err != nil {
		return header, err
	}
	hasItems := false
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadToken()
		if err != nil {
			return header, err
		}
		switch name.String() {
		case "kind":
			err = json.UnmarshalDecode(decoder, &header.Kind)
		case "metadata":
			err = json.UnmarshalDecode(decoder, &header.ListMeta)
		case "items":
			hasItems = true
			err = readItems(decoder, readItem)
		default:
			err = decoder.SkipValue()
		}
		if err != nil {
			return header, err
		}
	}
	// Other JSON, such as a proxy's own, must not pass for a list with nothing in it.
	if !hasItems && !strings.HasSuffix(header.Kind, "List") {
		return header, ErrNotAList
	}
	return header, expect(decoder, '}')
}

func readItems(decoder *jsontext.Decoder, readItem func(*jsontext.Decoder) error) error {
	if decoder.PeekKind() == 'n' {
		return decoder.SkipValue()
	}
	if err := expect(decoder, '['); err != nil {
		return err
	}
	for decoder.PeekKind() == '{' {
		if err := readItem(decoder); err != nil {
			return err
		}
	}
	return expect(decoder, ']')
}

func expect(decoder *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() != kind {
		return ErrNotAList
	}
	return err
}
