package engine

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// errRecreating says that an object was deleted to be made again, once it is gone.
var errRecreating = errors.New("waiting for it to be deleted")

func hasOption(i *item, options resource.Options, option string) bool {
	return options.Has(option) || i.desired.Options.Has(option) || (i.live != nil && i.live.Directives.Options.Has(option))
}

func isLenient(i *item, options resource.Options) bool {
	return options.Has(resource.NoValidation) || i.desired.Options.Has(resource.NoValidation)
}

// isForced is never true of what takes other objects with it when it is deleted.
func isForced(i *item, sync *v1alpha1.SyncOperation) bool {
	strategy := cmp.Or(sync.SyncStrategy, &v1alpha1.SyncStrategy{})
	asked := cmp.Or(strategy.Apply, strategy.Hook, &v1alpha1.SyncStrategyOptions{}).Force || hasOption(i, nil, resource.Force)
	return asked && i.GroupKind() != resource.Namespace && i.GroupKind() != resource.CRD && !resource.MakesApps(i.GroupKind())
}

// migrants lists the client-side managers whose fields must become ours before
// an apply, or the fields that leave git would stay.
func (p *Pass) migrants(o *live.Object, options resource.Options) []string {
	kubectl := cmp.Or(p.App.Annotations[v1alpha1.AnnotationMigrationManager], "kubectl-client-side-apply")
	var managers []string
	for _, manager := range o.Updaters {
		if manager == resource.FieldManager || (manager == kubectl && !options.Has(resource.NoClientSideApplyMigration)) {
			managers = append(managers, manager)
		}
	}
	return managers
}

// apply writes one ordinary object, and notes that it is now in sync.
func (p *Pass) apply(ctx context.Context, i *item, sync *v1alpha1.SyncOperation) error {
	options := resource.Options(sync.SyncOptions)
	replace := i.live != nil && hasOption(i, options, resource.Replace)
	if replace && isForced(i, sync) {
		return p.recreate(ctx, i.live)
	}
	if err := p.reserve(ctx, i, options); err != nil {
		return err
	}
	var reply live.Reply
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if replace {
			if _, err = p.write(ctx, i, http.MethodPut, options); err != nil {
				return err
			}
		}
		// After a replacement too: only an apply records which fields are ours.
		reply, err = p.write(ctx, i, http.MethodPatch, options)
		return err
	})
	if i.live != nil && isForced(i, sync) && apierrors.IsInvalid(err) && unchangeable.MatchString(err.Error()) {
		return p.recreate(ctx, i.live)
	}
	if err == nil {
		i.live = reply.Object
		i.finding = finding{question: i.asked(), content: reply.Content, applied: reply.Applied, inSync: true}
		i.masked = options.Has(resource.RespectIgnoreDifferences) && i.ignored.Digest() != i.protected.Digest()
	}
	return err
}

// unchangeable tells a field that cannot be changed from one that is wrong, which recreating would not mend.
var unchangeable = regexp.MustCompile(`immutable|may not (change|be changed)|cannot change|Forbidden: (pod )?updates`)

func (p *Pass) recreate(ctx context.Context, o *live.Object) error {
	return cmp.Or(p.View.Delete(ctx, o, metav1.DeletePropagationBackground), errRecreating)
}

func (p *Pass) write(ctx context.Context, i *item, verb string, options resource.Options) (live.Reply, error) {
	content, err := i.desired.Content()
	if err != nil {
		return live.Reply{}, err
	}
	keep := i.protected
	if options.Has(resource.RespectIgnoreDifferences) {
		keep = i.ignored
	}
	if i.live != nil && (!keep.IsZero() || len(p.migrants(i.live, options)) > 0 || hasOption(i, options, resource.Replace)) {
		if err := p.prepare(ctx, i, content, keep, verb, options); err != nil {
			return live.Reply{}, err
		}
	}
	return p.send(ctx, content, live.Write{Verb: verb, Lenient: isLenient(i, options)})
}

// prepare fits content to the object as it is now.
func (p *Pass) prepare(ctx context.Context, i *item, content *unstructured.Unstructured, keep diff.Ignore, verb string, options resource.Options) error {
	current, err := p.View.Fetch(ctx, i.Key, i.desired.Version)
	if err != nil || current == nil {
		return err
	}
	if managers := p.migrants(p.View.Reduce(current), options); len(managers) > 0 && verb == http.MethodPatch {
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(current, sets.New(managers...), resource.FieldManager)
		if err == nil && patch != nil {
			current, err = p.View.Patch(ctx, i.Key, i.desired.Version, patch)
		}
		if err != nil {
			return err
		}
	}
	if content.Object, err = keep.KeepLive(content.Object, current.Object); err != nil {
		return err
	}
	// The live values that we send must still be the live ones.
	if !keep.IsZero() || verb == http.MethodPut {
		content.SetResourceVersion(current.GetResourceVersion())
	}
	return nil
}

var (
	unknownField = regexp.MustCompile(`unknown field "([^"]+)"`)
	pathStep     = regexp.MustCompile(`[^.\[\]]+`)
)

// send honours Validate=false. Server-side apply refuses unknown fields
// whatever it is told, so a strict dry run names them, and they are left out.
func (p *Pass) send(ctx context.Context, content *unstructured.Unstructured, write live.Write) (live.Reply, error) {
	reply, err := p.View.Send(ctx, content, write)
	if err == nil || !write.Lenient || !strings.Contains(err.Error(), "field not declared in schema") {
		return reply, err
	}
	_, strictErr := p.View.Send(ctx, content, live.Write{Verb: http.MethodPost, DryRun: true})
	if strictErr == nil {
		return reply, err
	}
	content = content.DeepCopy()
	for _, found := range unknownField.FindAllStringSubmatch(strictErr.Error(), -1) {
		removeField(content.Object, pathStep.FindAllString(found[1], -1))
	}
	return p.View.Send(ctx, content, write)
}

func removeField(value any, steps []string) {
	if len(steps) == 0 {
		return
	}
	switch parent := value.(type) {
	case map[string]any:
		delete(parent, strings.Join(steps, "."))
		removeField(parent[steps[0]], steps[1:])
	case []any:
		if position, err := strconv.Atoi(steps[0]); err == nil && position >= 0 && position < len(parent) {
			removeField(parent[position], steps[1:])
		}
	}
}

// ensureNamespace does what CreateNamespace asks. The namespace is not tracked, and so never pruned.
func (p *Pass) ensureNamespace(ctx context.Context, metadata *v1alpha1.ManagedNamespaceMetadata) error {
	key := resource.NewKey(resource.Namespace, "", p.App.Spec.Destination.Namespace)
	current, err := p.View.Fetch(ctx, key, "v1")
	if apierrors.IsForbidden(err) && metadata == nil {
		// An identity that may not see namespaces cannot make one, and it may well exist.
		return nil
	}
	if err != nil || (current != nil && metadata == nil) {
		return err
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
		reduced := p.View.Reduce(current)
		if reduced.Applied == diff.Sum(content.Object) {
			return nil
		}
		// All apps share one field manager, so this apply would remove the other app's fields.
		if owner := reduced.Marker.Owner(); owner != "" && owner != p.instance() && p.Fleet.Exists(owner) {
			return errors.New("it belongs to Application " + owner + ": set its metadata there, and remove managedNamespaceMetadata")
		}
	}
	if err := p.Project.CheckObject(p.Cluster, key); err != nil {
		return err
	}
	if _, err := p.View.Send(ctx, content, write); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
