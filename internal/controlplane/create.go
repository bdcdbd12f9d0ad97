package controlplane

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// AppCreator makes Applications. A parent may make thousands, and client-go would parse each reply several times.
type AppCreator struct {
	argo         *rest.RESTClient
	tolerant     runtime.Decoder
	fieldManager string
}

// NewAppCreator takes the config with which the controller writes.
func NewAppCreator(config *rest.Config, scheme *runtime.Scheme, fieldManager string) (*AppCreator, error) {
	argo, err := tolerantClient(config, scheme, v1alpha1.GroupVersion)
	return &AppCreator{argo: argo, tolerant: newTolerantDecoder(scheme), fieldManager: fieldManager}, err
}

// Create leaves its argument alone, and returns the app as it was stored.
func (c *AppCreator) Create(ctx context.Context, app *v1alpha1.Application) (*v1alpha1.Application, error) {
	typed := *app
	typed.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication))
	encoded, err := json.Marshal(&typed)
	if err != nil {
		return nil, err
	}
	request := c.argo.Post().Namespace(app.Namespace).Resource("applications").Param("fieldManager", c.fieldManager)
	reply, err := bodyOf(request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(encoded).Do(ctx))
	if err != nil {
		return nil, err
	}
	return decodeApplication(reply, c.tolerant)
}
