package forecast

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// olderChildren are those that a set or a source has before the change.
func (t *tree) olderChildren(n *node) children.Existing {
	existing := children.Existing{}
	if older := t.olderNode(n.key); older != nil {
		for _, child := range older.children {
			existing[child.name()] = child.app()
		}
	}
	return existing
}

// generate works out the children of a set or a source.
func (t *tree) generate(ctx context.Context, n *node) {
	n.rules = children.Parent{
		Reference:   metav1.OwnerReference{Kind: n.key.Kind, Name: n.key.Name, UID: types.UID(n.key.Name), Controller: new(true)},
		Namespace:   n.key.Namespace,
		Annotations: n.object.GetAnnotations(),
		Policy:      v1alpha1.PolicySync,
		SetName:     func(types.UID) string { return "" },
	}
	switch parent := n.object.(type) {
	case *v1alpha1.ApplicationSet:
		n.rules.Follow(&parent.Spec, true)
		n.generated = desired.Regenerate(ctx, parent, t.World, t.generatedBySameSet(n))
	case *flotilla.AppsSource:
		n.rules.FollowSource(&parent.Spec)
		existing := t.olderChildren(n)
		findChild := func(name string) *v1alpha1.Application {
			return existing[types.NamespacedName{Namespace: n.key.Namespace, Name: name}]
		}
		n.generated, _ = desired.Discover(ctx, parent, t.World, discovery.Existing{Named: findChild, Children: children.Sorted(existing)})
	}
}

// generatedBySameSet is what a set made before the change. It is nil if the set itself has changed.
func (t *tree) generatedBySameSet(n *node) *desired.Children {
	older := t.olderNode(n.key)
	if older == nil || n.key.GroupKind() != resource.Set || !reflect.DeepEqual(older.object, n.object) {
		return nil
	}
	return older.generated
}

// mayNeedWrites leaves out the children that the same set has made from the same row, and that are as it wrote them.
func (t *tree) mayNeedWrites(n *node, existing children.Existing) []*v1alpha1.Application {
	older := t.generatedBySameSet(n)
	// A rule that ignores differences can fail, and does so only when it compares.
	if older == nil || len(n.rules.Ignore) > 0 {
		return n.generated.Applications
	}
	reused := sets.New(older.Applications...)
	return slices.DeleteFunc(slices.Clone(n.generated.Applications), func(app *v1alpha1.Application) bool {
		return reused.Has(app) && existing[children.NameOf(app)] != nil
	})
}

// makeChildren gives each generated name to one parent of a level, and lets each write what it got.
func (t *tree) makeChildren(level []*node) {
	parents := slices.DeleteFunc(slices.Clone(level), func(n *node) bool { return n.generated == nil })
	if t.older != nil {
		for _, n := range parents {
			t.generatedBy.Keep(n.key, n.generated, t.older.generatedBy)
		}
	}

	for _, n := range parents {
		n.generated = t.generatedBy.Claim(n.key, n.generated)
		for _, failure := range n.generated.Failures {
			n.errs = append(n.errs, failure.Err)
		}
		for _, project := range n.generated.Projects {
			t.projects[project.Name] = project
			n.made = append(n.made, project)
		}
		existing := t.olderChildren(n)
		n.writeChildren(t.mayNeedWrites(n, existing), existing)
	}
}

// writeChildren fills in made with the children as the parent's writes would leave them.
func (n *node) writeChildren(wanted []*v1alpha1.Application, existing children.Existing) {
	writes, refusals := n.rules.Writes(wanted, existing)
	n.errs = append(n.errs, refusals...)
	for _, write := range writes {
		written, err := applyWrite(write)
		if err != nil {
			n.errs = append(n.errs, err)
			continue
		}
		existing[children.NameOf(write.Desired)] = written
	}

	for _, app := range n.generated.Applications {
		child := existing[children.NameOf(app)]
		if child != nil {
			n.made = append(n.made, child)
		}
	}
}

func applyWrite(write children.Write) (*v1alpha1.Application, error) {
	if write.Live == nil {
		return write.Desired, nil
	}
	live, err := json.Marshal(write.Live)
	if err != nil {
		return nil, err
	}
	patched, err := applyPatch(live, write)
	if err != nil {
		return nil, err
	}
	app := &v1alpha1.Application{}
	if err := json.Unmarshal(patched, app); err != nil {
		return nil, err
	}
	return app, nil
}

func applyPatch(live []byte, write children.Write) ([]byte, error) {
	if write.PatchType == types.MergePatchType {
		return jsonpatch.MergePatch(live, write.Patch)
	}
	steps, err := jsonpatch.DecodePatch(write.Patch)
	if err != nil {
		return nil, err
	}
	return steps.Apply(live)
}

// isRolledOut reports whether a RollingSync syncs the app. It never syncs one that no step selects.
func (n *node) isRolledOut() bool {
	return n.isGenerated() && n.parent.rules.MayUpdate() && n.parent.rules.StepOf(n.app()) > 0
}

// syncsItself reports whether the app is synced without a person asking.
func (n *node) syncsItself() bool {
	return n.app().Spec.Automated() != nil || n.isRolledOut()
}

// pruneIsOff is false for an app with no automation, whose prune is chosen with each sync.
func (n *node) pruneIsOff() bool {
	if !n.isRolledOut() {
		policy := n.app().Spec.SyncPolicy
		return policy != nil && policy.Automated != nil && !policy.Automated.Prune
	}
	for _, generated := range n.parent.generated.Applications {
		if children.NameOf(generated) == n.name() {
			member := children.Member{Desired: generated, Live: n.app()}
			return !member.Operation().Sync.Prune
		}
	}
	return false
}
