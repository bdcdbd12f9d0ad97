package controlplane

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// OwnFieldValidation is for a write that was encoded from Flotilla's own types. By default the API server
// would parse it once more, only to send warnings about unknown fields, which the controller does not read.
const OwnFieldValidation = metav1.FieldValidationIgnore

// Writer makes the writes that grow with a parent's children, whose replies client-go would parse several times.
type Writer struct {
	argo         *rest.RESTClient
	tolerant     runtime.Decoder
	fieldManager string
}

// NewWriter takes the config with which the controller writes.
func NewWriter(config *rest.Config, scheme *runtime.Scheme, fieldManager string) (*Writer, error) {
	argo, err := tolerantClient(config, scheme, v1alpha1.GroupVersion)
	return &Writer{argo: argo, tolerant: newTolerantDecoder(scheme), fieldManager: fieldManager}, err
}

// CreateApp leaves its argument alone, and returns the app as it was stored.
func (w *Writer) CreateApp(ctx context.Context, app *v1alpha1.Application) (*v1alpha1.Application, error) {
	typed := *app
	typed.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication))
	encoded, err := json.Marshal(&typed)
	if err != nil {
		return nil, err
	}
	request := w.argo.Post().Namespace(app.Namespace).Resource("applications").Param("fieldManager", w.fieldManager)
	request.Param("fieldValidation", OwnFieldValidation)
	reply, err := bodyOf(request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(encoded).Do(ctx))
	if err != nil {
		return nil, err
	}
	return decodeApplication(reply, w.tolerant)
}

// PatchSetStatus sends a JSON patch, and returns the set as it was stored.
func (w *Writer) PatchSetStatus(ctx context.Context, name types.NamespacedName, patch []byte) (*v1alpha1.ApplicationSet, error) {
	request := w.argo.Patch(types.JSONPatchType).Namespace(name.Namespace).Resource(setsResource).Name(name.Name).SubResource("status")
	reply, err := bodyOf(request.Param("fieldManager", w.fieldManager).Body(patch).Do(ctx))
	if err != nil {
		return nil, err
	}
	return decodeSet(reply, w.tolerant)
}
