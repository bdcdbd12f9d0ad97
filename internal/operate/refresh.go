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

// pollInterval is for the short waits that are not worth a watch.
const pollInterval = 100 * time.Millisecond

// Request is an annotation that the controller answers by removing it. Its zero value has been answered.
type Request struct {
	annotation string
	// version is the app's resourceVersion once it had the request.
	version string
}

func (c *Client) ask(ctx context.Context, name types.NamespacedName, annotation, value string) (Request, error) {
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{annotation: &value}
	patched, err := c.Of(v1alpha1.KindApplication, name.Namespace).
		Patch(ctx, name.Name, types.MergePatchType, patch.encode(), metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return Request{}, orNoSuchApp(err, name)
	}
	return Request{annotation: annotation, version: patched.GetResourceVersion()}, nil
}

// IsAnsweredIn reports whether an app's status is from after the request.
func (r Request) IsAnsweredIn(app *v1alpha1.Application) bool {
	if r.version == "" {
		return true
	}
	// A watch may begin with a version from before the request, which lacks the annotation too.
	order, err := resourceversion.CompareResourceVersion(app.ResourceVersion, r.version)
	_, isPending := app.Annotations[r.annotation]
	return !isPending && (err != nil || order > 0)
}

// Refresh asks the controller to look at an app's sources now, and with hard to render them again.
func (c *Client) Refresh(ctx context.Context, name types.NamespacedName, hard bool) (Request, error) {
	if err := c.awaitEarlierRefresh(ctx, name); err != nil {
		return Request{}, err
	}
	kind := "normal"
	if hard {
		kind = "hard"
	}
	return c.ask(ctx, name, v1alpha1.AnnotationRefresh, kind)
}

// awaitEarlierRefresh lets a pending request end first. The look that answers it may be older than the caller's push.
func (c *Client) awaitEarlierRefresh(ctx context.Context, name types.NamespacedName) error {
	const patience = 30 * time.Second
	err := wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, func(ctx context.Context) (bool, error) {
		app, err := c.App(ctx, name)
		return err == nil && app.Annotations[v1alpha1.AnnotationRefresh] == "", err
	})
	// The caller's own timeout says how long to wait for a controller that does not answer.
	if wait.Interrupted(err) {
		return nil
	}
	return err
}

// Refreshed refreshes an app, and returns it once the controller has answered.
func (c *Client) Refreshed(ctx context.Context, name types.NamespacedName, hard bool) (*v1alpha1.Application, error) {
	request, err := c.Refresh(ctx, name, hard)
	if err != nil {
		return nil, err
	}
	var refreshed *v1alpha1.Application
	err = c.FollowApp(ctx, name, func(app *v1alpha1.Application, gone bool) (bool, error) {
		if gone {
			return true, errDeleted
		}
		refreshed = app
		return request.IsAnsweredIn(app), nil
	})
	return refreshed, err
}
