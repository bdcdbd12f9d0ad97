package engine

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Changes describes what a sync with prune would write. It makes only reads and dry runs.
func Changes(ctx context.Context, d Destination, comparison *Comparison) ([]change.Item, error) {
	changed := slices.DeleteFunc(slices.Clone(comparison.items), func(i *item) bool {
		return i.state == same || i.Forbidden != nil || i.isPaused()
	})
	if len(changed) == 0 {
		return nil, nil
	}
	redactor, err := d.withLiveSecrets(ctx, comparison)
	if err != nil {
		return nil, err
	}

	var changes []change.Item
	for _, i := range changed {
		switch {
		case i.state == extra:
			changes = append(changes, describePrune(i))
		case i.Standing.Shared():
			changes = append(changes, change.New(i.Key, change.Kept, "it belongs to Application "+i.Standing.Owner.String()))
		default:
			described, err := d.describeApply(ctx, i, redactor, comparison.Target.HasDecrypted)
			if err != nil {
				return nil, err
			}
			// For someone who may only read, every dry run is refused, even that of an object which is the same.
			if described.Diff != "" || i.rejected == nil {
				changes = append(changes, described)
			}
		}
	}
	return changes, nil
}

// withLiveSecrets also masks the values that the app's Secrets have now, which git may have replaced or dropped.
func (d Destination) withLiveSecrets(ctx context.Context, comparison *Comparison) (*diff.Redactor, error) {
	liveValues := diff.NewRedactor()
	for _, i := range comparison.items {
		if i.GroupKind() != resource.Secret || i.Live == nil {
			continue
		}
		secret, err := d.View.Fetch(ctx, i.Key, i.Live.Version)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if secret != nil {
			liveValues.AddObject(secret.Object)
		}
	}
	return comparison.Target.Redactor.With(liveValues), nil
}

func describePrune(i *item) change.Item {
	switch i.verdict.Outcome {
	case guard.Delete:
		return change.New(i.Key, change.Deleted, "")
	case guard.Keep, guard.Disown:
		return change.New(i.Key, change.Kept, i.verdict.Message)
	}
	return change.New(i.Key, change.Held, i.verdict.Message)
}

func (d Destination) describeApply(ctx context.Context, i *item, redactor *diff.Redactor, hasDecrypted bool) (change.Item, error) {
	between := func(before, after map[string]any) string {
		// The cluster may hold what an encrypted file used to, which no redactor knows.
		if hasDecrypted {
			before = change.HideReplaced(before, after)
		}
		return change.Between(before, after, redactor)
	}
	described := change.New(i.Key, change.Changed, "")
	content, err := i.Desired.Content()
	if err != nil {
		return described, err
	}
	var current *unstructured.Unstructured
	if i.Live != nil {
		current, err = d.View.Fetch(ctx, i.Key, i.Desired.Version)
		if err != nil {
			return described, err
		}
	}
	if current == nil {
		described.Action = change.Added
		described.Diff = change.Between(nil, content.Object, redactor)
		return described, nil
	}

	job, err := d.newDelivery(i, d.App.SyncOptions(), i.ignored)
	if err != nil {
		return described, err
	}
	job.dryRun = true
	predicted, err := job.run(ctx)
	if err == nil {
		described.Diff = between(current.Object, predicted.Whole.Object)
		return described, nil
	}
	if !isAnswer(err) {
		return described, err
	}

	// Someone who may only read still sees how the applied fields differ.
	before := current.Object
	if applied, found := diff.Applied(before, resource.FieldManager); found {
		before = applied
		described.Note = "the dry run was refused: " + redactor.Text(err.Error())
	}
	after, err := i.ignored.KeepLive(content.Object, current.Object)
	described.Diff = between(before, after)
	return described, err
}
