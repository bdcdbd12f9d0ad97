package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// errRecreating says that an object was deleted, to be made again once it is gone.
var errRecreating = errors.New("waiting for it to be deleted")

// schemaLag waits three seconds in all.
var schemaLag = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}

// apply writes one ordinary object, and notes in its item that it is now the same.
func (r *run) apply(ctx context.Context, i *item) error {
	if i.whyRecreated(r.sync, nil) == deletion.ForceRecreate {
		return r.recreate(ctx, i.Live, deletion.ForceRecreate)
	}

	replace := i.Live != nil && i.hasOption(r.options, resource.Replace)
	var written delivered
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var err error
		written, err = r.write(ctx, i, replace)
		return err
	})
	reason := i.whyRecreated(r.sync, err)
	switch {
	case reason == deletion.ForceRecreate:
		return r.recreate(ctx, i.Live, reason)
	case reason == deletion.RoleChanged:
		return r.recreateBinding(ctx, i)
	case err != nil:
		return err
	}

	if resource.MakesApps(i.GroupKind()) {
		r.WroteChild(written.Whole)
	}
	i.Live = written.Object
	i.state = same
	i.matched = nil
	i.ownsAll = !written.patched
	i.duplicates = written.duplicates
	i.masked = r.options.Has(resource.RespectIgnoreDifferences) && i.ignored.Digest() != i.protected.Digest()
	return nil
}

func (r *run) write(ctx context.Context, i *item, replace bool) (delivered, error) {
	keep := i.protected
	if r.options.Has(resource.RespectIgnoreDifferences) {
		keep = i.ignored
	}
	job, err := r.newDelivery(i, r.options, keep)
	if err != nil {
		return delivered{}, err
	}

	// A confined app must not adopt an object that the watch has yet to show, as an apply would.
	mustCreate := i.Live == nil && r.App.IsConfined(i.Key)
	if replace || mustCreate {
		reply, err := job.overwrite(ctx)
		if err != nil {
			return delivered{}, err
		}
		i.Live = reply.Object
		job.live = reply.Object
		job.mustRead = true
	}

	// The API server takes a moment to use a CRD's new schema, and gives no sign when it does.
	schemaMayLag := func(err error) bool { return isUnknownField(err) && r.changedDefinitionOf(i) }
	var written delivered
	err = retry.OnError(schemaLag, schemaMayLag, func() error {
		written, err = job.run(ctx)
		return err
	})
	return written, err
}

// changedDefinitionOf reports whether this try has written the CRD of an object's kind.
func (r *run) changedDefinitionOf(i *item) bool {
	return slices.ContainsFunc(r.plan.tasks(), func(t *task) bool {
		return t.action == actionApply && t.Desired.Definition != nil && t.Desired.Definition.Kind == i.GroupKind()
	})
}

// recreateBinding deletes the old binding only once the server has shown that it would take the new one.
func (r *run) recreateBinding(ctx context.Context, i *item) error {
	content, err := i.Desired.Content()
	if err != nil {
		return err
	}
	_, err = r.View.Send(ctx, content, live.Write{Verb: http.MethodPost, DryRun: true, Lenient: i.isLenient(r.options)})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return r.recreate(ctx, i.Live, deletion.RoleChanged)
}

func (r *run) recreate(ctx context.Context, object *live.Object, reason deletion.Replace) error {
	if err := r.Gate.DeleteToReplace(ctx, r.scope(), object, reason, r.Log); err != nil {
		return err
	}
	return errRecreating
}

// ensureNamespace does what CreateNamespace=true asks. The namespace gets no marker, and so is never pruned.
func (r *run) ensureNamespace(ctx context.Context, key resource.Key, metadata *v1alpha1.ManagedNamespaceMetadata) error {
	current, err := r.View.Fetch(ctx, key, "v1")
	if apierrors.IsForbidden(err) && metadata == nil {
		// An identity that may not see namespaces cannot make one, and this one may well exist.
		return nil
	}
	if err != nil {
		return err
	}
	if current != nil && metadata == nil {
		return nil
	}

	content := &unstructured.Unstructured{}
	content.SetGroupVersionKind(resource.Namespace.WithVersion("v1"))
	content.SetName(key.Name)
	write := live.Write{Verb: http.MethodPost}
	if metadata != nil {
		content.SetLabels(metadata.Labels)
		content.SetAnnotations(metadata.Annotations)
		write.Verb = http.MethodPatch
	}
	if current != nil {
		existing := r.View.Reduce(current)
		if existing.Applied == diff.Sum(content.Object) {
			return nil
		}
		// All apps share one field manager, so this apply would remove the other app's fields.
		if owner := r.scope().OtherOwner(existing); owner != "" {
			return fmt.Errorf("it belongs to Application %s: set its metadata there, and remove managedNamespaceMetadata", owner)
		}
	}
	if err := r.App.CheckObject(key); err != nil {
		return err
	}
	if _, err := r.View.Send(ctx, content, write); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	r.Log.Info("Applied", "the sync has CreateNamespace=true", "object", key.String())
	return nil
}
