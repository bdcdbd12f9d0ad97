package engine

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// This file decides when an object is deleted in order to be made again. A sync and its preview ask the same function.

// whyRecreated is empty for an object that is written in place. refusal is the server's answer to that write or its dry run, and nil before one.
func (i *item) whyRecreated(sync *v1alpha1.SyncOperation, refusal error) deletion.Replace {
	if i.Live == nil {
		return ""
	}
	if i.isForced(sync) && (i.hasOption(sync.SyncOptions, resource.Replace) || isUnchangeable(refusal)) {
		return deletion.ForceRecreate
	}
	if resource.IsBinding(i.GroupKind()) && isUnchangeable(refusal) && slices.Equal(refusedFields(refusal), []string{"roleRef"}) {
		return deletion.RoleChanged
	}
	return ""
}

// isForced is never true of an object that takes others with it when it is deleted.
func (i *item) isForced(sync *v1alpha1.SyncOperation) bool {
	return (i.hasOption(nil, resource.Force) || ForcesAll(sync)) && !guard.TakesOthers(i.Key)
}

// ForcesAll reports whether a sync treats every object as if it had Force=true.
func ForcesAll(sync *v1alpha1.SyncOperation) bool {
	if sync.SyncStrategy == nil {
		return false
	}
	chosen := cmp.Or(sync.SyncStrategy.Apply, sync.SyncStrategy.Hook)
	return chosen != nil && chosen.Force
}

// Recreations lists the objects that a sync deletes although git still has them, to make them again. Hooks are not among them.
func Recreations(ctx context.Context, d Destination, comparison *Comparison, sync *v1alpha1.SyncOperation) ([]change.Item, error) {
	var recreations []change.Item
	for _, i := range comparison.items {
		if i.state == extra || i.Live == nil || actionFor(i, sync.SyncOptions) != actionApply {
			continue
		}
		note, err := d.describeRecreation(ctx, i, sync)
		if err != nil {
			return nil, err
		}
		if note != "" {
			recreations = append(recreations, change.New(i.Key, change.Deleted, note))
		}
	}
	return recreations, nil
}

const roleChangeNote = "made again, because its roleRef changes"

// describeRecreation repeats no refusal, which may quote a Secret's value.
func (d Destination) describeRecreation(ctx context.Context, i *item, sync *v1alpha1.SyncOperation) (string, error) {
	switch {
	case i.whyRecreated(sync, nil) == deletion.ForceRecreate:
		return "made again, because of Force=true and Replace=true", nil
	case i.whyRecreated(sync, i.rejected) == deletion.ForceRecreate:
		return "made again, because it has Force=true and cannot be changed in place", nil
	case i.whyRecreated(sync, i.rejected) == deletion.RoleChanged:
		return roleChangeNote, nil
	case i.dryRunForetellsWrite(sync):
		return "", nil
	case resource.IsBinding(i.GroupKind()):
		return d.describeRoleChange(ctx, i)
	case i.isForced(sync):
		return "made again if it cannot be changed in place, because it has Force=true", nil
	}
	return "", nil
}

// dryRunForetellsWrite is false after a refusal, which may hide another: the server may have stopped at the
// caller's rights, or at a schema that the same sync changes. It is also false if the sync may overwrite fields of
// ignoreDifferences, which a dry run leaves alone.
func (i *item) dryRunForetellsWrite(sync *v1alpha1.SyncOperation) bool {
	keepsIgnored := resource.Options(sync.SyncOptions).Has(resource.RespectIgnoreDifferences) || i.ignored.Digest() == i.protected.Digest()
	return i.rejected == nil && keepsIgnored
}

// describeRoleChange is empty if a binding keeps its role.
func (d Destination) describeRoleChange(ctx context.Context, i *item) (string, error) {
	wanted, err := i.Desired.Content()
	if err != nil {
		return "", err
	}
	current, err := d.View.Fetch(ctx, i.Key, i.Desired.Version)
	if err != nil || current == nil || roleOf(wanted) == roleOf(current) {
		return "", err
	}
	return roleChangeNote, nil
}

// roleOf leaves out the role's API group, which git may leave to its default.
func roleOf(binding *unstructured.Unstructured) string {
	role, _, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
	return role["kind"] + "/" + role["name"]
}
