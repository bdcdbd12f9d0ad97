package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// maxParallel bounds the requests of one app.
const maxParallel = 4

// Comparison sets a target against its cluster.
type Comparison struct {
	target *desired.Target
	// items holds the ordinary objects, then the extraneous ones, and hooks the hooks.
	items, hooks []*item
}

// item is one object. It is extraneous if desired is nil, and missing if live is.
type item struct {
	resource.Key
	desired *desired.Object
	live    *live.Object
	// forbidden is the project's refusal, and unserved says that the cluster lacks the kind.
	forbidden, unserved error
	standing            fleet.Standing
	// protected fields always keep their live values, and ignored adds those of ignoreDifferences.
	protected, ignored diff.Ignore
	finding
	// verdict is the guards' word on an extraneous object.
	verdict guard.Verdict
}

func (i *item) marked() string {
	if i.live == nil {
		return ""
	}
	return i.live.Marker.Owner()
}

// isPaused is true of a child Application that someone paused in the cluster, rather than in git.
func (i *item) isPaused() bool {
	return i.live != nil && i.live.Paused && !i.live.PausedByUs
}

// Compare fails with live.ErrPending until the watches that it needs have synced.
func (p *Pass) Compare(ctx context.Context, target *desired.Target) (*Comparison, error) {
	unserved, err := p.watch(target)
	if err != nil {
		return nil, err
	}
	rules, err := diff.NewRules(slices.Concat(p.App.Spec.IgnoreDifferences, p.Settings.Config.Resources.IgnoreDifferences))
	if err != nil {
		return nil, &desired.SpecError{Err: fmt.Errorf("ignoreDifferences: %w", err)}
	}
	c := &Comparison{target: target}
	wanted := make(map[resource.Key]bool, len(target.Objects))
	for _, o := range target.Objects {
		if wanted[o.Key] = true; !isApplied(o) {
			continue
		}
		i := &item{Key: o.Key, desired: o, forbidden: p.checkWrite(o), unserved: unserved[o.GroupVersionKind()]}
		if o.Hook {
			c.hooks = append(c.hooks, i)
			continue
		}
		if c.items = append(c.items, i); i.forbidden == nil {
			i.live = p.View.Get(o.Key)
			i.standing = p.Fleet.Standing(p.name(), p.Cluster.Server, o.Key, i.marked())
			i.protected = diff.Ignore{}.With(p.protectedFields(target, o)...)
			i.ignored = rules.For(o.Key).With(p.protectedFields(target, o)...)
		}
	}
	if err := p.examineAll(ctx, c.items); err != nil {
		return nil, err
	}
	maps.DeleteFunc(p.Memory.findings, func(key resource.Key, _ *finding) bool { return !wanted[key] })
	extraneous := slices.DeleteFunc(p.owned(), func(o *live.Object) bool { return wanted[o.Key] })
	c.items = append(c.items, p.judgePrunes(extraneous)...)
	return c, nil
}

// protectedFields lists the fields whose live values stand whatever the options say.
func (p *Pass) protectedFields(target *desired.Target, o *desired.Object) []string {
	pointers := slices.Clip(o.Injected)
	if recorded := p.App.Annotations[v1alpha1.AnnotationInputs]; recorded == "" || recorded == target.Inputs {
		pointers = append(pointers, o.Random...)
	}
	if o.SetsReplicas && p.View.Autoscaled(o.Key) {
		pointers = append(pointers, "/spec/replicas")
	}
	return pointers
}

func (p *Pass) examineAll(ctx context.Context, items []*item) error {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	var examined []*item
	for _, i := range items {
		if i.live != nil && i.unserved == nil && !p.recall(i) {
			examined = append(examined, i)
			group.Go(func() error { return p.examine(ctx, i) })
		}
	}
	err := group.Wait()
	for _, i := range examined {
		p.remember(i)
	}
	return err
}

// owned lists the live objects that are marked as the app's, less the excluded kinds.
func (p *Pass) owned() []*live.Object {
	return slices.DeleteFunc(p.View.Owned(p.instance()), func(o *live.Object) bool {
		return p.Settings.Config.Resources.Excludes(o.Group, o.Kind, p.Cluster.Server)
	})
}

// Refusal is the project's objection to any object of the target, which then syncs none.
func (c *Comparison) Refusal() error {
	for _, i := range slices.Concat(c.items, c.hooks) {
		if i.forbidden != nil {
			return i.forbidden
		}
	}
	return nil
}
