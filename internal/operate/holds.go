package operate

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

// Hold reads the deletion that an Application, a set or a source holds for approval. It fails if there is none.
func (c *Client) Hold(ctx context.Context, kind string, name types.NamespacedName) (*guard.HeldDeletion, error) {
	hold, _, err := c.readHold(ctx, kind, name)
	return hold, err
}

// Approve releases the held deletion that has this digest, and no other.
//
// It writes only to the version of the object in which it found that hold, so it
// never leaves an approval behind for a hold that has lifted in the meantime.
func (c *Client) Approve(ctx context.Context, kind string, name types.NamespacedName, digest string) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		hold, version, err := c.readHold(ctx, kind, name)
		if err != nil {
			return err
		}
		if hold.Digest != digest {
			return fmt.Errorf("the deletion that %s %s holds now has the digest %s, and not %q: look at its list again",
				kind, name, hold.Digest, digest)
		}

		var patch mergePatch
		patch.Metadata.ResourceVersion = version
		patch.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationApproveDeletion: &digest}
		return c.patch(ctx, kind, name, patch)
	})
}

// ConfirmPrunes answers Prune=confirm for the sync that is running, if the objects that it waits for are still those given.
func (c *Client) ConfirmPrunes(ctx context.Context, name types.NamespacedName, seen []v1alpha1.ResourceStatus) error {
	isSame := func(a, b v1alpha1.ResourceStatus) bool { return nameOfObject(a) == nameOfObject(b) }
	return c.editApp(ctx, name, func(app *v1alpha1.Application) (mergePatch, error) {
		var patch mergePatch
		state := app.Status.OperationState
		if state == nil || !slices.EqualFunc(AwaitingConfirmation(app), seen, isSame) {
			return patch, fmt.Errorf("the sync of %s now waits for other objects: look at its list again", name)
		}
		// The sync's own start answers this sync and no later one, whatever this machine's clock says.
		patch.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationDeletionApproved: new(state.StartedAt.UTC().Format(time.RFC3339))}
		return patch, nil
	})
}

func (c *Client) readHold(ctx context.Context, kind string, name types.NamespacedName) (*guard.HeldDeletion, string, error) {
	if _, known := resources[kind]; !known {
		return nil, "", fmt.Errorf("the kind %q holds no deletions", kind)
	}
	parent, err := c.Of(kind, name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, "", fmt.Errorf("there is no %s %s: see flotilla tree -A", kind, name)
	}
	if err != nil {
		return nil, "", err
	}

	hold := guard.ReadHold(parent.GetAnnotations())
	if hold == nil {
		return nil, "", fmt.Errorf("%s %s holds no deletion, so there is nothing to approve", kind, name)
	}
	if hold.Approved {
		return nil, "", fmt.Errorf("%s %s holds no deletion: its list is already approved, and is being deleted", kind, name)
	}
	return hold, parent.GetResourceVersion(), nil
}
