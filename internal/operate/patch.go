package operate

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const fieldManager = "flotilla-cli"

// conflictBackoff outlasts the burst of status writes that a sync makes.
var conflictBackoff = wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.1}

// mergePatch has the fields that this package writes.
type mergePatch struct {
	Metadata struct {
		// ResourceVersion makes the patch fail if the object has changed.
		ResourceVersion string `json:"resourceVersion,omitempty"`
		// Annotations has nil for one that is to be removed.
		Annotations map[string]*string `json:"annotations,omitempty"`
		Finalizers  *[]string          `json:"finalizers,omitempty"`
	} `json:"metadata"`
}

func (p mergePatch) encode() []byte {
	encoded, _ := json.Marshal(p) // Strings always encode.
	return encoded
}

func (c *Client) patch(ctx context.Context, kind string, name types.NamespacedName, patch mergePatch) error {
	_, err := c.Of(kind, name.Namespace).Patch(ctx, name.Name, types.MergePatchType, patch.encode(), metav1.PatchOptions{FieldManager: fieldManager})
	return err
}

// editApp patches the very version of an app that makePatch has seen, and starts again if that has changed.
func (c *Client) editApp(ctx context.Context, name types.NamespacedName, makePatch func(*v1alpha1.Application) (mergePatch, error)) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		app, err := c.App(ctx, name)
		if err != nil {
			return err
		}
		patch, err := makePatch(app)
		if err != nil {
			return err
		}
		patch.Metadata.ResourceVersion = app.ResourceVersion
		return c.patch(ctx, v1alpha1.KindApplication, name, patch)
	})
}
