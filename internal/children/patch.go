package children

import (
	"encoding/json"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// sameContent leaves out the operation, which is sent only along with a change.
func sameContent(a, b *v1alpha1.Application) (bool, error) {
	digestOfA, err := contentDigest(a)
	if err != nil {
		return false, err
	}
	digestOfB, err := contentDigest(b)
	return digestOfA == digestOfB, err
}

func contentDigest(app *v1alpha1.Application) (diff.Digest, error) {
	app = app.DeepCopy()
	app.Operation = nil
	app.Spec.Normalize()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(app)
	return diff.Sum(content), err
}

// patchBetween gives the patch for a child at a resource version. If lock is true, it fails on any other version.
//
// A merge patch is the first choice, because it needs no lock, and so does not conflict with the
// child's own status writes. But it reads a null as a removal, and Helm values may hold nulls.
func patchBetween(before, after *v1alpha1.Application, version string, lock bool) (types.PatchType, []byte, error) {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&after.Spec)
	if err != nil {
		return "", nil, err
	}
	if containsNull(spec) {
		return types.JSONPatchType, replacingPatch(before, after, version), nil
	}

	target := *after
	if lock {
		target.ResourceVersion = version
	}
	from, err := json.Marshal(before)
	if err != nil {
		return "", nil, err
	}
	to, err := json.Marshal(&target)
	if err != nil {
		return "", nil, err
	}
	patch, err := jsonpatch.CreateMergePatch(from, to)
	return types.MergePatchType, patch, err
}

// replacingPatch sets each part that has changed as a whole, and so always has the lock.
func replacingPatch(before, after *v1alpha1.Application, version string) []byte {
	var steps []resource.PatchStep
	setIfChanged := func(pointer string, old, value any) {
		if !equality.Semantic.DeepEqual(old, value) {
			steps = append(steps, resource.SetField(pointer, value))
		}
	}
	setIfChanged("/metadata/labels", before.Labels, after.Labels)
	setIfChanged("/metadata/annotations", before.Annotations, after.Annotations)
	setIfChanged("/metadata/finalizers", before.Finalizers, after.Finalizers)
	setIfChanged("/metadata/ownerReferences", before.OwnerReferences, after.OwnerReferences)
	setIfChanged("/spec", before.Spec, after.Spec)
	setIfChanged("/operation", before.Operation, after.Operation)
	// A child in a preview has never been stored, and has no version.
	if version != "" {
		steps = append(steps, resource.RequireVersion(version))
	}
	return resource.JSONPatch(steps...)
}

func containsNull(value any) bool {
	switch typed := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(typed)), containsNull)
	case []any:
		return slices.ContainsFunc(typed, containsNull)
	}
	return value == nil
}
