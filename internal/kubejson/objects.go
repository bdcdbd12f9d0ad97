package kubejson

import (
	"bytes"
	"errors"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// These bound what a Reader remembers.
	maxNames, maxNameBytes         = 2000, 100
	maxFieldSets, maxFieldSetBytes = 64, 8 << 10
)

var errNotAnObject = errors.New("it is not a JSON object")

// Reader decodes objects of any kind, into maps whose whole numbers are int64. It is not safe for concurrent use.
type Reader struct {
	// SharesFieldSets lets objects share the fieldsV1 of their managedFields, which are half of most objects,
	// and the same in thousands. Nobody may then change those.
	SharesFieldSets bool

	decoder   jsontext.Decoder
	names     map[string]string
	fieldSets map[string]any
}

var readers = sync.Pool{New: func() any { return &Reader{} }}

// Object decodes one object, which the caller may change.
func Object(data []byte) (map[string]any, error) { return pooledObject(data, false) }

// ReadOnlyObject decodes one object, which shares its field sets with others. See Reader.SharesFieldSets.
func ReadOnlyObject(data []byte) (map[string]any, error) { return pooledObject(data, true) }

func pooledObject(data []byte, sharesFieldSets bool) (map[string]any, error) {
	reader := readers.Get().(*Reader)
	defer readers.Put(reader)
	reader.SharesFieldSets = sharesFieldSets
	return reader.Object(data)
}

// Object decodes one object. The result does not share memory with the data.
func (r *Reader) Object(data []byte) (map[string]any, error) {
	r.decoder.Reset(bytes.NewBuffer(data), lenient)
	defer r.release()
	if r.decoder.PeekKind() != '{' {
		return nil, errNotAnObject
	}
	return r.object(&r.decoder)
}

// release keeps an idle Reader from holding on to what it last read.
func (r *Reader) release() { r.decoder.Reset(&bytes.Buffer{}) }

func (r *Reader) value(decoder *jsontext.Decoder) (any, error) {
	kind := decoder.PeekKind()
	switch kind {
	case '{':
		return r.object(decoder)
	case '[':
		return r.list(decoder)
	}

	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind {
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String())
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func number(text string) (any, error) {
	whole, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return whole, nil
	}
	return strconv.ParseFloat(text, 64)
}

func (r *Reader) object(decoder *jsontext.Decoder) (map[string]any, error) {
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	object := map[string]any{}
	for decoder.PeekKind() != '}' {
		name, err := r.name(decoder)
		if err != nil {
			return nil, err
		}
		if name == "fieldsV1" && r.SharesFieldSets && decoder == &r.decoder {
			object[name], err = r.fieldSet(decoder)
		} else {
			object[name], err = r.value(decoder)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := decoder.ReadToken()
	return object, err
}

func (r *Reader) list(decoder *jsontext.Decoder) ([]any, error) {
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	list := []any{}
	for decoder.PeekKind() != ']' {
		item, err := r.value(decoder)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := decoder.ReadToken()
	return list, err
}

// name reads the name of a field. The objects of one kind have few, so each is allocated once.
func (r *Reader) name(decoder *jsontext.Decoder) (string, error) {
	quoted, err := decoder.ReadValue()
	if err != nil {
		return "", err
	}
	name, isKnown := r.names[string(quoted)]
	if isKnown {
		return name, nil
	}
	// The decoder has checked the text, but for invalid UTF-8, which this replaces as client-go does.
	unquoted, _ := jsontext.AppendUnquote(nil, quoted)
	name = string(unquoted)
	if len(quoted) <= maxNameBytes {
		r.names = remember(r.names, maxNames, string(quoted), name)
	}
	return name, nil
}

func (r *Reader) fieldSet(decoder *jsontext.Decoder) (any, error) {
	encoded, err := decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	fields, isKnown := r.fieldSets[string(encoded)]
	if isKnown {
		return fields, nil
	}
	fields, err = r.value(jsontext.NewDecoder(bytes.NewBuffer(encoded), lenient))
	if err == nil && len(encoded) <= maxFieldSetBytes {
		r.fieldSets = remember(r.fieldSets, maxFieldSets, string(encoded), fields)
	}
	return fields, err
}

// remember starts afresh once the map is full.
func remember[V any](known map[string]V, limit int, key string, value V) map[string]V {
	if known == nil || len(known) >= limit {
		known = map[string]V{}
	}
	known[key] = value
	return known
}
