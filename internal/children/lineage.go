package children

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Lineage knows which Applications, sets and sources go when one of them is deleted.
type Lineage struct {
	settings *settings.Settings
	byKey    map[resource.Key]*relative
	// byOwner is keyed by the UID of a set or a source.
	byOwner map[types.UID][]*relative
	// byMarker is keyed by the instance name of the Application that deployed them.
	byMarker map[string][]*relative
}

// relative is an Application, a set or a source.
type relative struct {
	key    resource.Key
	object metav1.Object
	// policy is that of a set or a source.
	policy v1alpha1.ApplicationsSyncPolicy
}

// NewLineage makes an empty Lineage.
func NewLineage(current *settings.Settings) *Lineage {
	return &Lineage{
		settings: current,
		byKey:    map[resource.Key]*relative{},
		byOwner:  map[types.UID][]*relative{},
		byMarker: map[string][]*relative{},
	}
}

// AddApplication adds an Application.
func (l *Lineage) AddApplication(app *v1alpha1.Application) {
	l.add(resource.Application, app, "")
}

// AddParent adds a set or a source.
func (l *Lineage) AddParent(kind schema.GroupKind, parent metav1.Object, policy v1alpha1.ApplicationsSyncPolicy) {
	l.add(kind, parent, policy)
}

func (l *Lineage) add(kind schema.GroupKind, object metav1.Object, policy v1alpha1.ApplicationsSyncPolicy) {
	added := &relative{key: resource.NewKey(kind, object.GetNamespace(), object.GetName()), object: object, policy: policy}
	l.byKey[added.key] = added
	if object.GetDeletionTimestamp() != nil {
		return
	}

	for _, owner := range object.GetOwnerReferences() {
		l.byOwner[owner.UID] = append(l.byOwner[owner.UID], added)
	}
	if len(object.GetOwnerReferences()) > 0 {
		return
	}
	if uid := types.UID(object.GetLabels()[v1alpha1.LabelParentUID]); uid != "" {
		l.byOwner[uid] = append(l.byOwner[uid], added)
	}
	marker := resource.ReadMarker(l.settings.Config.Tracking, added.key, object.GetLabels(), object.GetAnnotations())
	if app := marker.Owner(); app != "" {
		l.byMarker[app] = append(l.byMarker[app], added)
	}
}

// Knows reports whether an object is one of this installation's.
func (l *Lineage) Knows(key resource.Key, uid types.UID) bool {
	found := l.byKey[key]
	return found != nil && found.object.GetUID() == uid
}

// Descendants lists all that goes with an Application, a set or a source, at any depth.
func (l *Lineage) Descendants(key resource.Key) guard.Descendants {
	root := l.byKey[key]
	if root == nil {
		return guard.Descendants{}
	}
	var items []guard.Item
	seen := sets.New(root)
	queue := []*relative{root}
	for len(queue) > 0 {
		above := queue[0]
		queue = queue[1:]
		for _, below := range l.takenBy(above) {
			if seen.Has(below) {
				continue
			}
			seen.Insert(below)
			queue = append(queue, below)
			items = append(items, guard.Item{
				Kind:      below.key.Kind,
				Namespace: below.key.Namespace,
				Name:      below.key.Name,
				UID:       below.object.GetUID(),
				Reason:    "it goes with " + above.key.String(),
			})
		}
	}
	slices.SortFunc(items, func(a, b guard.Item) int { return strings.Compare(a.String(), b.String()) })
	return guard.Descendants{Items: items}
}

// OfApplication is Descendants for an Application.
func (l *Lineage) OfApplication(app *v1alpha1.Application) guard.Descendants {
	return l.Descendants(resource.NewKey(resource.Application, app.Namespace, app.Name))
}

// takenBy lists what a deletion takes directly.
func (l *Lineage) takenBy(above *relative) []*relative {
	var taken []*relative
	for _, below := range l.byOwner[above.object.GetUID()] {
		child, isApp := below.object.(*v1alpha1.Application)
		stays := isApp && above.policy != "" && guard.OutlivesParent(above.policy, child) != ""
		if !stays {
			taken = append(taken, below)
		}
	}

	app, isApp := above.object.(*v1alpha1.Application)
	if !isApp || !v1alpha1.Cascades(app) {
		return taken
	}
	for _, below := range l.byMarker[app.InstanceName(l.settings.Namespace)] {
		directives := resource.ReadDirectives(below.object.GetAnnotations())
		paused := below.key.GroupKind() == resource.Application && v1alpha1.IsPaused(below.object)
		if !paused && !guard.OutlivesApp(&directives, resource.OptionsOf(app)) {
			taken = append(taken, below)
		}
	}
	return taken
}
