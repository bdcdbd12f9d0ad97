package engine

import (
	"context"
	"maps"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// This file chooses the means by which an object is written. A dry run takes the
// same way, so what is compared and previewed is what a sync does.
//
//  1. A server-side apply, in one request. Nearly every object needs no more.
//  2. A patch, for which the manifest is merged into the live object here (patch.go). It is
//     for when the server refuses the apply, as it does a list with a repeated key, and for
//     when an apply would leave behind a field that git has dropped, because someone else owns it too.

// delivery is one write of one object, or its dry run.
type delivery struct {
	view *live.View
	key  resource.Key
	// manifest is the object as git says it. It is never changed.
	manifest *unstructured.Unstructured
	// live is nil if the object is not known to exist.
	live *live.Object

	// keep holds the fields whose live values stand.
	keep diff.Ignore
	// predecessors are the client-side field managers whose fields become ours.
	predecessors []string
	// earlier are fields that git has declared, and that the live object has no record of.
	earlier diff.Fields
	// mustRead is true if the live record cannot tell what the write needs.
	mustRead bool

	lenient, dryRun bool
}

// delivered is the object after a delivery.
type delivered struct {
	live.Reply
	// before is the object as it was. It is nil unless the delivery had to read it.
	before *unstructured.Unstructured
	// patched is true if no server-side apply has recorded our fields.
	patched bool
	// duplicates is the server's complaint about repeated keys in the manifest's lists, if any.
	duplicates string
}

func (d Destination) newDelivery(i *item, options resource.Options, keep diff.Ignore) (delivery, error) {
	manifest, err := i.Desired.Content()
	if err != nil {
		return delivery{}, err
	}
	job := delivery{view: d.View, key: i.Key, manifest: manifest, live: i.Live, keep: keep, lenient: i.isLenient(options)}
	if i.Live == nil {
		return job, nil
	}

	job.predecessors = managersToMigrate(d.App.Application, i.Live, options)
	job.mustRead = len(job.predecessors) > 0 || !keep.IsZero() || i.Live.Version != i.Desired.Version || i.Live.Incomplete
	if i.mayHaveUnrecordedFields() {
		earlier, err := i.matched.Content()
		if err != nil {
			return delivery{}, err
		}
		job.earlier = diff.FieldsOf(earlier.Object)
	}
	return job, nil
}

func (d delivery) run(ctx context.Context) (delivered, error) {
	desired := diff.FieldsOf(d.manifest.Object)
	var refusal error
	if !d.needsLiveObject(desired) {
		reply, err := d.apply(ctx, nil, desired)
		if !mayWorkAsPatch(err) {
			return delivered{Reply: reply}, err
		}
		refusal = err
	}

	current, err := d.view.Fetch(ctx, d.key, d.manifest.GroupVersionKind().Version)
	if err != nil {
		return delivered{}, err
	}
	if current == nil {
		return d.create(ctx, desired, refusal)
	}
	result, err := d.update(ctx, current, desired, refusal)
	result.before = current
	return result, err
}

func (d delivery) needsLiveObject(desired diff.Fields) bool {
	if d.live == nil {
		return false
	}
	return d.mustRead || !desired.Contains(d.earlier) || !desired.Contains(diff.ParseFields(d.live.Contested))
}

// create makes an object that does not exist. refusal is the server's answer to an apply, if one has been tried.
func (d delivery) create(ctx context.Context, desired diff.Fields, refusal error) (delivered, error) {
	if refusal == nil {
		reply, err := d.apply(ctx, nil, desired)
		if !mayWorkAsPatch(err) {
			return delivered{Reply: reply}, err
		}
		refusal = err
	}
	reply, err := d.send(ctx, nil, desired, live.Write{Verb: http.MethodPost, DryRun: d.dryRun})
	// For a field that is unknown or of the wrong type, the apply's message is the clearer one.
	if isUndecodable(err) {
		return delivered{}, refusal
	}
	if err != nil {
		return delivered{}, err
	}
	return delivered{Reply: reply, patched: true, duplicates: duplicatesIn(refusal)}, nil
}

// update changes an object that has just been read. refusal is the server's answer to an apply, if one has been tried.
func (d delivery) update(ctx context.Context, current *unstructured.Unstructured, desired diff.Fields, refusal error) (delivered, error) {
	history := diff.HistoryOf(current.Object, d.predecessors, d.earlier)
	staying := desired.WithEditedElements(current.Object, d.manifest.Object)
	mayHaveLeftovers, err := d.keep.MayDrop(current.Object, history.Contested, staying)
	if err != nil {
		return delivered{}, err
	}

	if refusal == nil && !mayHaveLeftovers {
		current, err = d.migrateManagers(ctx, current)
		if err != nil {
			return delivered{}, err
		}
		reply, err := d.apply(ctx, current, desired)
		if !mayWorkAsPatch(err) {
			return delivered{Reply: reply}, err
		}
		refusal = err
	}
	return patch{delivery: d, current: current, declared: history.Declared, desired: desired, refusal: refusal}.run(ctx)
}

// apply makes a server-side apply. current is nil unless the object has been read.
func (d delivery) apply(ctx context.Context, current *unstructured.Unstructured, desired diff.Fields) (live.Reply, error) {
	return d.send(ctx, current, desired, live.Write{Verb: http.MethodPatch, DryRun: d.dryRun})
}

// overwrite creates or replaces the whole object. An apply must follow, because only that records which fields are ours.
func (d delivery) overwrite(ctx context.Context) (live.Reply, error) {
	var current *unstructured.Unstructured
	write := live.Write{Verb: http.MethodPost}
	if d.live != nil {
		var err error
		current, err = d.view.Fetch(ctx, d.key, d.manifest.GroupVersionKind().Version)
		if err != nil {
			return live.Reply{}, err
		}
	}
	if current != nil {
		write.Verb = http.MethodPut
	}
	return d.send(ctx, current, diff.FieldsOf(d.manifest.Object), write)
}

func (d delivery) send(ctx context.Context, current *unstructured.Unstructured, desired diff.Fields, write live.Write) (live.Reply, error) {
	content, err := d.content(current, desired)
	if err != nil {
		return live.Reply{}, err
	}
	// The live values that are sent must still be the live ones when they arrive.
	if current != nil && !write.DryRun && (!d.keep.IsZero() || write.Verb == http.MethodPut) {
		content.SetResourceVersion(current.GetResourceVersion())
	}
	write.Lenient = d.lenient
	return d.view.Send(ctx, content, write)
}

// content is the manifest with its record of fields, and with the live values of the fields to keep. Leaving one out would reset it.
func (d delivery) content(current *unstructured.Unstructured, desired diff.Fields) (*unstructured.Unstructured, error) {
	content := withOwnMetadata(d.manifest)
	var liveContent map[string]any
	if current != nil {
		liveContent = current.Object
	}
	if current != nil && !d.keep.IsZero() {
		var err error
		content.Object, err = d.keep.KeepLive(d.manifest.DeepCopy().Object, current.Object)
		if err != nil {
			return nil, err
		}
	}
	diff.Record(content.Object, desired, liveContent)
	return content, nil
}

// withOwnMetadata is a copy of which only the fields directly in metadata may be changed.
func withOwnMetadata(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := maps.Clone(object.Object)
	metadata, _ := copied["metadata"].(map[string]any)
	copied["metadata"] = maps.Clone(metadata)
	return &unstructured.Unstructured{Object: copied}
}

// migrateManagers makes the predecessors' fields ours, and returns the object as it then is.
func (d delivery) migrateManagers(ctx context.Context, current *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if d.dryRun {
		return current, nil
	}
	// Our own creations, replacements and patches are client-side writes too.
	managers := sets.New(d.predecessors...).Insert(resource.FieldManager)
	upgrade, err := csaupgrade.UpgradeManagedFieldsPatch(current, managers, resource.FieldManager)
	if err != nil || upgrade == nil {
		return current, err
	}
	return d.view.Patch(ctx, d.key, current.GroupVersionKind().Version, upgrade)
}
