package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// errRecreating says that an object was deleted, to be made again once it is gone.
var errRecreating = errors.New("waiting for it to be deleted")

// apply writes one ordinary object, and notes in its item that it is now the same.
func (r *run) apply(ctx context.Context, i *item) error {
	replace := i.Live != nil && i.hasOption(r.options, resource.Replace)
	if replace && r.isForced(i) {
		return r.recreate(ctx, i.Live)
	}
	// A confined app must not adopt an object that the watch has yet to show, as an apply would.
	if i.Live == nil && r.App.IsConfined(i.Key) {
		created, err := r.write(ctx, i, http.MethodPost)
		if err != nil {
			return err
		}
		i.Live = created
	}

	var written *live.Object
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if replace {
			if _, err := r.write(ctx, i, http.MethodPut); err != nil {
				return err
			}
		}
		// This follows a replacement too, because only an apply records which fields are ours.
		var err error
		written, err = r.write(ctx, i, http.MethodPatch)
		return err
	})
	if i.Live != nil && isUnchangeable(err) && r.isForced(i) {
		return r.recreate(ctx, i.Live)
	}
	if err != nil {
		return err
	}
	i.Live = written
	i.state = same
	i.masked = r.options.Has(resource.RespectIgnoreDifferences) && i.ignored.Digest() != i.protected.Digest()
	return nil
}

// isForced is never true of an object that takes others with it when it is deleted.
func (r *run) isForced(i *item) bool {
	asked := i.hasOption(nil, resource.Force)
	if strategy := r.sync.SyncStrategy; strategy != nil {
		chosen := cmp.Or(strategy.Apply, strategy.Hook)
		asked = asked || (chosen != nil && chosen.Force)
	}
	return asked && !guard.TakesOthers(i.Key)
}

func (r *run) recreate(ctx context.Context, object *live.Object) error {
	if err := r.Gate.DeleteToReplace(ctx, r.scope(), object, deletion.ForceRecreate, r.Log); err != nil {
		return err
	}
	return errRecreating
}

func (r *run) write(ctx context.Context, i *item, verb string) (*live.Object, error) {
	content, err := i.Desired.Content()
	if err != nil {
		return nil, err
	}
	keep := i.protected
	if r.options.Has(resource.RespectIgnoreDifferences) {
		keep = i.ignored
	}
	if i.Live != nil {
		migrating := len(managersToMigrate(r.App.Application, i.Live, r.options)) > 0
		if migrating || !keep.IsZero() || i.hasOption(r.options, resource.Replace) {
			if err := r.fitToLive(ctx, i, content, keep, verb); err != nil {
				return nil, err
			}
		}
	}
	reply, err := r.send(ctx, content, live.Write{Verb: verb, Lenient: i.isLenient(r.options)})
	if err == nil && resource.MakesApps(i.GroupKind()) {
		r.WroteChild(reply.Whole)
	}
	return reply.Object, err
}

// fitToLive gives content the live values of the fields to keep. Leaving such a field out would reset it.
func (r *run) fitToLive(ctx context.Context, i *item, content *unstructured.Unstructured, keep diff.Ignore, verb string) error {
	current, err := r.View.Fetch(ctx, i.Key, i.Desired.Version)
	if err != nil || current == nil {
		return err
	}
	if verb == http.MethodPatch {
		current, err = r.migrateManagers(ctx, i, current)
		if err != nil {
			return err
		}
	}
	content.Object, err = keep.KeepLive(content.Object, current.Object)
	if err != nil {
		return err
	}
	// The live values that are sent must still be the live ones when they arrive.
	if !keep.IsZero() || verb == http.MethodPut {
		content.SetResourceVersion(current.GetResourceVersion())
	}
	return nil
}

// migrateManagers makes the fields of a client-side apply ours, and returns the object as it then is.
func (r *run) migrateManagers(ctx context.Context, i *item, current *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	managers := managersToMigrate(r.App.Application, r.View.Reduce(current), r.options)
	if len(managers) == 0 {
		return current, nil
	}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(current, sets.New(managers...), resource.FieldManager)
	if err != nil || patch == nil {
		return current, err
	}
	return r.View.Patch(ctx, i.Key, i.Desired.Version, patch)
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
