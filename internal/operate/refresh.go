package operate

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Refresh is a request that the controller look at an app's sources. Its zero value has been answered.
type Refresh struct {
	// version is the app's resourceVersion once it had the request.
	version string
}

// Refresh asks the controller to look at an app's sources now, and with hard to render them again.
func (c *Client) Refresh(ctx context.Context, name types.NamespacedName, hard bool) (Refresh, error) {
	if err := c.awaitEarlierRefresh(ctx, name); err != nil {
		return Refresh{}, err
	}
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

// awaitEarlierRefresh lets a pending request end first. The look that answers it may be older than the caller's push.
func (c *Client) awaitEarlierRefresh(ctx context.Context, name types.NamespacedName) error {
	const (
		interval = 100 * time.Millisecond
		patience = 30 * time.Second
	)
	err := wait.PollUntilContextTimeout(ctx, interval, patience, true, func(ctx context.Context) (bool, error) {
		app, err := c.App(ctx, name)
		return err == nil && app.Annotations[v1alpha1.AnnotationRefresh] == "", err
	})
	// The caller's own timeout says how long to wait for a controller that does not answer.
	if wait.Interrupted(err) {
		return nil
	}
	return err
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
