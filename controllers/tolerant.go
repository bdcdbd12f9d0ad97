package controllers

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// tolerant decodes what it can of an object that passed the schema but does not
// fit the Go type, such as a number too large. One such object would otherwise
// fail the whole list or watch, and so let one tenant stop every other.
type tolerant struct{ runtime.NegotiatedSerializer }

func (t tolerant) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return tolerantDecoder{t.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type tolerantDecoder struct{ strict runtime.Decoder }

type rawObject struct {
	metav1.TypeMeta
	Metadata  json.RawMessage `json:"metadata"`
	Spec      json.RawMessage `json:"spec,omitempty"`
	Operation json.RawMessage `json:"operation,omitempty"`
	Status    json.RawMessage `json:"status,omitempty"`
	Items     []rawObject     `json:"items,omitempty"`
}

func (d tolerantDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := d.strict.Decode(data, defaults, into)
	var raw rawObject
	if err == nil || json.Unmarshal(data, &raw) != nil {
		return object, kind, err
	}
	for i := range raw.Items {
		d.mend(&raw.Items[i])
	}
	d.mend(&raw)
	if into != nil {
		reflect.ValueOf(into).Elem().SetZero()
	}
	return d.strict.Decode(encode(raw), defaults, into)
}

// mend drops the status, which is ours to write anew. If that is not enough, it drops the rest and says why.
func (d tolerantDecoder) mend(raw *rawObject) {
	problem := func() error {
		_, _, err := d.strict.Decode(encode(raw), nil, nil)
		return err
	}
	if problem() != nil {
		raw.Status = nil
	}
	var metadata metav1.ObjectMeta
	if err := problem(); err != nil && json.Unmarshal(raw.Metadata, &metadata) == nil {
		metav1.SetMetaDataAnnotation(&metadata, v1alpha1.AnnotationMalformed, err.Error())
		raw.Metadata, raw.Spec, raw.Operation = encode(metadata), nil, nil
	}
}

// encode is for values that came from JSON, and so cannot fail.
func encode(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}
