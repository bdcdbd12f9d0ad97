package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// maxRepairs bounds the tries to get round fields that clash with git's.
const maxRepairs = 5

// patch makes a change that a server-side apply cannot. It is one write, so that a workload rolls out once.
type patch struct {
	delivery
	current *unstructured.Unstructured
	// declared are the fields that git had, and desired those that it has now.
	declared, desired diff.Fields
	// refusal is the server's answer to an apply. It is nil if none was tried.
	refusal error
}

func (p patch) run(ctx context.Context) (delivered, error) {
	content, err := p.content(p.current, p.desired)
	if err != nil {
		return delivered{}, err
	}
	// What is merged and repaired here must share nothing with the manifest.
	content = content.DeepCopy()
	trimmed, err := p.withoutDroppedFields(ctx, content.Object)
	if err != nil {
		return delivered{}, err
	}

	reply, err := p.sendAndRepair(ctx, diff.Merge(trimmed, content.Object), content.Object)
	if err != nil {
		return delivered{}, p.explain(ctx, err)
	}
	if p.dryRun || isMalformedApply(p.refusal) {
		return delivered{Reply: reply, patched: true, duplicates: duplicatesIn(p.refusal)}, nil
	}
	return p.recordOwnership(ctx, reply)
}

// withoutDroppedFields is the live object less what git has dropped. Dry runs show which of a dropped setting's fields are mere defaults.
func (p patch) withoutDroppedFields(ctx context.Context, manifest map[string]any) (map[string]any, error) {
	var failure error
	staying := p.desired.WithEditedElements(p.current.Object, manifest)
	trimmed, err := p.keep.Drop(p.current.Object, p.declared, staying, func(object map[string]any) map[string]any {
		if failure != nil {
			return nil
		}
		var defaulted map[string]any
		defaulted, failure = p.withDefaults(ctx, object, manifest)
		return defaulted
	})
	return trimmed, cmp.Or(err, failure)
}

// withDefaults gives nil if the server refuses the object. A policy may refuse the old version
// for a fault that the manifest mends, so the object is then tried with the manifest's values.
func (p patch) withDefaults(ctx context.Context, object, manifest map[string]any) (map[string]any, error) {
	for _, version := range []map[string]any{object, diff.Merge(object, manifest)} {
		reply, err := p.view.Edit(ctx, p.current, p.steps(version), live.Write{DryRun: true, Lenient: p.lenient})
		if err == nil {
			return reply.Whole.Object, nil
		}
		if isTransient(err) {
			return nil, err
		}
	}
	return nil, nil
}

// sendAndRepair lets git's values win wherever the server says that they exclude something that is live.
// If that does not help, the first objection is the one that says what is wrong.
func (p patch) sendAndRepair(ctx context.Context, wanted, manifest map[string]any) (live.Reply, error) {
	var firstErr error
	for range 1 + maxRepairs {
		reply, err := p.view.Edit(ctx, p.current, p.steps(wanted), live.Write{DryRun: p.dryRun, Lenient: p.lenient})
		if err == nil || isTransient(err) {
			return reply, err
		}
		firstErr = cmp.Or(firstErr, err)
		if isUnchangeable(err) {
			break
		}
		wanted, err = p.repair(wanted, manifest, err)
		if err != nil {
			return live.Reply{}, err
		}
		if wanted == nil {
			break
		}
	}
	return live.Reply{}, firstErr
}

// repair answers a refusal with another object to try, or with nil. Remnants come first, because removing them takes the least from others.
func (p patch) repair(wanted, manifest map[string]any, refusal error) (map[string]any, error) {
	named := diff.Refusal{Invalid: invalidFields(refusal), Clashing: clashingFields(refusal)}
	repaired, err := p.keep.DropRemnants(wanted, p.declared, p.desired, named)
	if repaired != nil || err != nil {
		return repaired, err
	}
	return p.keep.PreferDesired(wanted, manifest, named.Clashing)
}

// recordOwnership follows the patch with an apply that changes no value, so that the next change needs no patch.
// The object is right already, so a refusal does no harm.
func (p patch) recordOwnership(ctx context.Context, patched live.Reply) (delivered, error) {
	migrated, err := p.migrateManagers(ctx, patched.Whole)
	if err == nil {
		var applied live.Reply
		applied, err = p.apply(ctx, migrated, p.desired)
		if err == nil {
			return delivered{Reply: applied}, nil
		}
	}
	if !isAnswer(err) {
		return delivered{}, err
	}
	return delivered{Reply: patched, patched: true, duplicates: duplicatesIn(err)}, nil
}

// explain replaces the error for a patch that the server could not decode. That one
// quotes the whole object, with the values that others have put there.
func (p patch) explain(ctx context.Context, err error) error {
	if !slices.Contains(refusedFields(err), "patch") && !isUndecodable(err) {
		return err
	}
	if p.refusal != nil {
		return p.refusal
	}
	p.dryRun = true
	_, refusal := p.apply(ctx, p.current, p.desired)
	switch {
	case refusal != nil:
		return refusal
	case apierrors.IsBadRequest(err):
		return err
	}
	return apierrors.NewBadRequest("the API server cannot read the object once the fields that left git are removed: remove them by hand")
}

// steps is a JSON patch, because that needs no right that kubectl apply does not.
func (p patch) steps(wanted map[string]any) []resource.PatchStep {
	steps := []resource.PatchStep{}
	if !p.dryRun {
		steps = append(steps, resource.RequireVersion(p.current.GetResourceVersion()))
	}
	before := p.current.Object
	sections := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(wanted)))
	slices.Sort(sections)
	for _, section := range slices.Compact(sections) {
		if section != "metadata" && section != "status" {
			steps = appendStep(steps, before, wanted, section)
		}
	}
	for _, field := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		steps = appendStep(steps, before, wanted, "metadata", field)
	}

	// The server checks an apply against each version that a field manager has used, and an old one may lack the new fields.
	if isSchemaMismatch(p.refusal) {
		managers := p.current.GetManagedFields()
		for i := range managers {
			managers[i].APIVersion = p.current.GetAPIVersion()
		}
		steps = append(steps, resource.SetField("/metadata/managedFields", managers))
	}
	return steps
}

func appendStep(steps []resource.PatchStep, before, wanted map[string]any, path ...string) []resource.PatchStep {
	old, existed, _ := unstructured.NestedFieldNoCopy(before, path...)
	value, exists, _ := unstructured.NestedFieldNoCopy(wanted, path...)
	switch {
	case existed && !exists:
		return append(steps, resource.RemoveField(resource.Pointer(path...)))
	case exists && (!existed || diff.Sum(old) != diff.Sum(value)):
		return append(steps, resource.SetField(resource.Pointer(path...), value))
	}
	return steps
}
