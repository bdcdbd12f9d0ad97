package controlplane

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// tolerant decodes what it can of an object that passed the schema but does not
// fit the Go type, such as one with a number that is too large. One such object
// would otherwise fail the whole list or watch, and so let one tenant stop every other.
type tolerant struct{ runtime.NegotiatedSerializer }

func (t tolerant) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return tolerantDecoder{t.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type tolerantDecoder struct{ strict runtime.Decoder }

func newTolerantDecoder(scheme *runtime.Scheme) runtime.Decoder {
	return tolerantDecoder{serializer.NewCodecFactory(scheme).UniversalDeserializer()}
}

// rawObject is an object or a list, with its parts left undecoded.
type rawObject struct {
	metav1.TypeMeta
	Metadata  json.RawMessage `json:"metadata"`
	Spec      json.RawMessage `json:"spec,omitempty"`
	Operation json.RawMessage `json:"operation,omitempty"`
	Status    json.RawMessage `json:"status,omitempty"`
	Items     []rawObject     `json:"items,omitempty"`
}

func (d tolerantDecoder) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := d.strict.Decode(data, defaults, into)
	var raw rawObject
	if err == nil || json.Unmarshal(data, &raw) != nil {
		return object, kind, err
	}
	for i := range raw.Items {
		d.mend(&raw.Items[i])
	}
	d.mend(&raw)
	// The failed attempt has filled in a part of the object.
	if into != nil {
		reflect.ValueOf(into).Elem().SetZero()
	}
	return d.strict.Decode(encode(raw), defaults, into)
}

// mend drops the status, which is ours to write anew. If that is not enough, it drops the rest and says why.
func (d tolerantDecoder) mend(raw *rawObject) {
	if d.check(raw) == nil {
		return
	}
	raw.Status = nil
	problem := d.check(raw)
	var metadata metav1.ObjectMeta
	if problem == nil || json.Unmarshal(raw.Metadata, &metadata) != nil {
		return
	}
	metav1.SetMetaDataAnnotation(&metadata, v1alpha1.AnnotationMalformed, problem.Error())
	raw.Metadata = encode(metadata)
	raw.Spec = nil
	raw.Operation = nil
}

func (d tolerantDecoder) check(raw *rawObject) error {
	_, _, err := d.strict.Decode(encode(raw), nil, nil)
	return err
}

// encode is for values that came from JSON, and so cannot fail.
func encode(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}
