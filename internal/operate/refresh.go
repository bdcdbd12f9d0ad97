package operate

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Refresh is a request that the controller look at an app's sources. Its zero value has been answered.
type Refresh struct {
	// version is the app's resourceVersion once it had the request.
	version string
}

// Refresh asks the controller to look at an app's sources now, and with hard to render them again.
func (c *Client) Refresh(ctx context.Context, name types.NamespacedName, hard bool) (Refresh, error) {
	kind := "normal"
	if hard {
		kind = "hard"
	}
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationRefresh: &kind}
	patched, err := c.Of(v1alpha1.KindApplication, name.Namespace).
		Patch(ctx, name.Name, types.MergePatchType, patch.encode(), metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return Refresh{}, orNoSuchApp(err, name)
	}
	return Refresh{version: patched.GetResourceVersion()}, nil
}

// IsAnsweredIn reports whether an app's status is from after the request.
func (r Refresh) IsAnsweredIn(app *v1alpha1.Application) bool {
	if r.version == "" {
		return true
	}
	// A watch may begin with a version from before the request, which lacks the annotation too.
	order, err := resourceversion.CompareResourceVersion(app.ResourceVersion, r.version)
	_, isPending := app.Annotations[v1alpha1.AnnotationRefresh]
	return !isPending && (err != nil || order > 0)
}
