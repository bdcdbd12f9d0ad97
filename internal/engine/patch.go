package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// maxRepairs bounds the tries to get round fields that clash with git's.
const maxRepairs = 3

// patch makes a change that a server-side apply cannot. It is one write, so that a workload rolls out once.
type patch struct {
	delivery
	current *unstructured.Unstructured
	// declared are the fields that git had, and desired those that it has now.
	declared, desired diff.Fields
}

// mergeAndSend is for a manifest that the server has refused to apply.
func (p patch) mergeAndSend(ctx context.Context, refusal error) (delivered, error) {
	content, err := p.content(p.current, p.desired)
	if err != nil {
		return delivered{}, err
	}
	merged := diff.Merge(p.current.Object, content.Object)
	merged, _, err = p.keep.Drop(merged, p.current.Object, p.declared, p.desired)
	if err != nil {
		return delivered{}, err
	}
	return p.send(ctx, merged, refusal)
}

// send makes the object equal to wanted. refusal is nil if the server would have taken an apply.
func (p patch) send(ctx context.Context, wanted map[string]any, refusal error) (delivered, error) {
	reply, err := p.sendAndRepair(ctx, wanted, refusal)
	if err != nil {
		return delivered{}, clearerError(refusal, err)
	}
	result := delivered{Reply: reply, patched: true, duplicates: duplicatesIn(refusal)}
	if p.dryRun || isMalformedApply(refusal) {
		return result, nil
	}

	// The object is now right. If an apply can record that its fields are ours, the next change needs no patch.
	migrated, err := p.migrateManagers(ctx, reply.Whole)
	if err == nil {
		reply, err = p.apply(ctx, migrated, p.desired, false)
	}
	switch {
	case err == nil:
		return delivered{Reply: reply}, nil
	case isAnswer(err):
		return result, nil
	}
	return delivered{}, err
}

// sendAndRepair lets git's values win wherever the server objects to the mixture.
// If that does not help, the first objection is the one that says what is wrong.
func (p patch) sendAndRepair(ctx context.Context, wanted map[string]any, refusal error) (live.Reply, error) {
	content, err := p.content(p.current, p.desired)
	if err != nil {
		return live.Reply{}, err
	}
	var firstErr error
	for range 1 + maxRepairs {
		write := live.Write{DryRun: p.dryRun, Lenient: p.lenient}
		reply, err := p.view.Edit(ctx, p.current, p.steps(wanted, refusal), write)
		if err == nil || isTransient(err) {
			return reply, err
		}
		if firstErr == nil {
			firstErr = err
		}
		wanted = diff.PreferDesired(wanted, content.Object, refusedFields(err))
		if wanted == nil || isUnchangeable(err) {
			break
		}
	}
	return live.Reply{}, firstErr
}

// steps is a JSON patch, because that needs no right that kubectl apply does not.
func (p patch) steps(wanted map[string]any, refusal error) []resource.PatchStep {
	steps := []resource.PatchStep{resource.RequireVersion(p.current.GetResourceVersion())}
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
	if isSchemaMismatch(refusal) {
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

// refusedFields lists the fields that the server's validation names.
func refusedFields(err error) []string {
	var answer apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &answer) || answer.Status().Details == nil {
		return nil
	}
	var fields []string
	for _, cause := range answer.Status().Details.Causes {
		fields = append(fields, cause.Field)
	}
	return fields
}

// clearerError chooses between the refusal of an apply, which may be nil, and that of the write that replaced it.
func clearerError(refusal, err error) error {
	// When the server cannot decode a patch it quotes the whole object, with the values that others have put there.
	quotesObject := slices.Contains(refusedFields(err), "patch")
	switch {
	case refusal != nil && (quotesObject || apierrors.IsBadRequest(err)):
		return refusal
	case quotesObject:
		return apierrors.NewBadRequest("the API server cannot read the object once the fields that left git are removed: remove them by hand")
	}
	return err
}
