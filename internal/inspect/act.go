package inspect

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/actions"
)

// Act runs an action on a live object of the tree, with the rights of actor.
func (t *Tree) Act(ctx context.Context, actor *Cluster, object *Object, action string, parameters map[string]string) error {
	writes, err := actions.Plan(object.live, action, parameters, time.Now())
	if err != nil {
		return err
	}
	owner := client.FieldOwner(actionsFieldManager)
	if writes.Create != nil {
		if err := t.deployed.CheckObject(keyOfLive(writes.Create)); err != nil {
			return err
		}
		return actor.objects.Create(ctx, writes.Create, owner)
	}

	target := object.live.DeepCopy()
	if writes.Status != nil {
		// A status is worked out from the one that was read, so it must not replace a newer one.
		patch := mergePatch(actions.Fields{"resourceVersion": target.GetResourceVersion()}, "status", writes.Status)
		if err := actor.objects.Status().Patch(ctx, target, patch, owner); err != nil {
			return err
		}
	}
	if writes.Spec == nil {
		return nil
	}
	// The UID spares a namesake that has taken the object's place since its marker was checked.
	return actor.objects.Patch(ctx, target, mergePatch(actions.Fields{"uid": target.GetUID()}, "spec", writes.Spec), owner)
}

const actionsFieldManager = "flotilla-action"

func mergePatch(preconditions actions.Fields, part string, fields actions.Fields) client.Patch {
	encoded, _ := json.Marshal(actions.Fields{"metadata": preconditions, part: fields}) // They are plain values.
	return client.RawPatch(types.MergePatchType, encoded)
}
