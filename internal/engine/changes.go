package engine

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Changes describes what a sync with prune would write. It makes only reads and dry runs.
func (p *Pass) Changes(ctx context.Context, c *Comparison) (changes []change.Item, err error) {
	for _, i := range c.items {
		described := change.New(i.Key, change.Changed, "")
		switch {
		case i.inSync || i.forbidden != nil || i.isPaused():
			continue
		case i.desired == nil && i.verdict.Outcome == guard.Delete:
			described.Action = change.Deleted
		case i.desired == nil && i.verdict.Outcome == guard.Keep:
			described.Action, described.Note = change.Kept, i.verdict.Message
		case i.desired == nil:
			described.Action, described.Note = change.Held, i.verdict.Message
		case i.standing.Shared():
			described.Action, described.Note = change.Kept, "it belongs to Application "+i.standing.Rival.String()
		default:
			if err := p.describe(ctx, i, c.target.Redactor, &described); err != nil {
				return nil, err
			}
			if described.Diff == "" && i.rejected != nil {
				continue
			}
		}
		changes = append(changes, described)
	}
	return changes, nil
}

func (p *Pass) describe(ctx context.Context, i *item, redactor *diff.Redactor, into *change.Item) error {
	content, err := i.desired.Content()
	if err != nil {
		return err
	}
	var current *unstructured.Unstructured
	if i.live != nil {
		if current, err = p.View.Fetch(ctx, i.Key, i.desired.Version); err != nil {
			return err
		}
	}
	if current == nil {
		into.Action, into.Diff = change.Added, change.Between(nil, content.Object, redactor)
		return nil
	}
	if content.Object, err = i.ignored.KeepLive(content.Object, current.Object); err != nil {
		return err
	}
	before, after := current.Object, content.Object
	if predicted, err := p.send(ctx, content, live.Write{Verb: http.MethodPatch, DryRun: true, Lenient: isLenient(i, p.specOptions())}); err == nil {
		after = predicted.Whole.Object
	} else if !isVerdict(err) {
		return err
	} else if applied, found := diff.Applied(before, resource.FieldManager); found {
		// Someone who may only read still sees how the applied fields differ.
		before, into.Note = applied, "the dry run was refused: "+redactor.Text(err.Error())
	}
	into.Diff = change.Between(before, after, redactor)
	return nil
}
