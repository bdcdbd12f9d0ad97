// Package diff compares objects, applies ignore rules, and redacts Secret values.
// It does no I/O. Objects are maps as the Kubernetes JSON decoder gives them.
package diff

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
)

// usualKeys is a constant, so that the names in most maps are sorted on the stack.
const usualKeys = 16

// Digest stands for a value that is not kept.
type Digest [16]byte

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Sum digests a JSON value. Equal values have equal digests, whatever the order of their keys.
func Sum(value any) Digest {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = encode((*buffer)[:0], value)
	sum := sha256.Sum256(*buffer)
	return Digest(sum[:len(Digest{})])
}

// encode starts each value with a letter for its type, and each string, list and map with its length,
// so that no two values have the same bytes.
func encode(out []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(out, 'n')
	case string:
		return encodeString(out, v)
	case int64:
		return binary.AppendVarint(append(out, 'i'), v)
	case float64:
		// A whole number has one digest, whichever type it was decoded to.
		if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
			return encode(out, int64(v))
		}
		return binary.AppendUvarint(append(out, 'f'), math.Float64bits(v))
	case []any:
		out = binary.AppendVarint(append(out, 'l'), int64(len(v)))
		for _, item := range v {
			out = encode(out, item)
		}
		return out
	case map[string]any:
		out = binary.AppendVarint(append(out, 'm'), int64(len(v)))
		keys := make([]string, 0, usualKeys)
		for key := range v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range keys {
			out = encodeString(out, key)
			out = encode(out, v[key])
		}
		return out
	case ownedPart:
		return v.encode(out)
	default:
		return encodeString(append(out, 'o'), fmt.Sprintf("%#v", v))
	}
}

// ownedPart has the digest of extract(value, owned), and spares making that copy.
type ownedPart struct {
	value any
	owned map[string]any
}

func (p ownedPart) encode(out []byte) []byte {
	object, isMap := p.value.(map[string]any)
	list, isList := p.value.([]any)
	switch {
	case len(p.owned) > 0 && isMap:
		return encodeOwnedFields(out, object, p.owned)
	case len(p.owned) > 0 && isList:
		return encodeOwnedElements(out, list, p.owned)
	}
	return encode(out, p.value)
}

func encodeOwnedFields(out []byte, object, owned map[string]any) []byte {
	elements := make([]string, 0, usualKeys)
	for element := range owned {
		if strings.HasPrefix(element, fieldPrefix) {
			elements = append(elements, element)
		}
	}
	slices.Sort(elements)

	out = binary.AppendVarint(append(out, 'm'), int64(len(elements)))
	for _, element := range elements {
		name := strings.TrimPrefix(element, fieldPrefix)
		out = encodeString(out, name)
		out = ownedPart{object[name], asMap(owned[element])}.encode(out)
	}
	return out
}

func encodeOwnedElements(out []byte, list []any, owned map[string]any) []byte {
	found := ownedElements(list, owned)
	out = binary.AppendVarint(append(out, 'l'), int64(len(found)))
	for i, item := range list {
		if fields, isOwned := found[i]; isOwned {
			out = ownedPart{item, fields}.encode(out)
		}
	}
	return out
}

func encodeString(out []byte, text string) []byte {
	out = append(out, 's')
	out = binary.AppendVarint(out, int64(len(text)))
	return append(out, text...)
}
