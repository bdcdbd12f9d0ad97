package operate

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var environmentPattern = regexp.MustCompile(`(?:^|/)(?:overlays|envs|environments)/([^/]+)`)

// Node is an Application, a set or a source, at a glance.
type Node struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Parent is the ID of what made it, if that is in view.
	Parent string `json:"parent,omitempty"`

	Team    string `json:"team"`
	Project string `json:"project,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// Stem is the name that an app has in common with its other environments.
	Environment string `json:"environment,omitempty"`
	Stem        string `json:"stem,omitempty"`

	Sync     v1alpha1.SyncStatusCode   `json:"sync,omitempty"`
	Health   v1alpha1.HealthStatusCode `json:"health,omitempty"`
	Revision string                    `json:"revision,omitempty"`
	Reason   string                    `json:"reason,omitempty"`
	Paused   bool                      `json:"paused,omitempty"`
	// Held is the message of the condition DeletionHeld. Not every such hold waits for an approval.
	Held string `json:"held,omitempty"`
	// Digest is that of a hold that waits for approval. HeldNames, which may be cut short, and
	// HeldCause sum that hold up. Client.Hold gives its whole list.
	Digest    string `json:"digest,omitempty"`
	HeldNames string `json:"heldNames,omitempty"`
	HeldCause string `json:"heldCause,omitempty"`
	// Version changes whenever the object does.
	Version string `json:"version"`
}

// NamespacedName identifies the node among those of its kind.
func (n Node) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: n.Namespace, Name: n.Name}
}

func id(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

// member is a Node, and what places it among the others.
type member struct {
	Node
	uid, parentUID, path string
	// deploys are the IDs of the Applications, sets and sources among an app's objects.
	deploys      []string
	environments []string
}

func newMember(kind string, object metav1.Object) *member {
	m := &member{uid: string(object.GetUID()), parentUID: object.GetLabels()[v1alpha1.LabelParentUID], Node: Node{
		ID: id(kind, object.GetNamespace(), object.GetName()), Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(),
		Team: cmp.Or(object.GetLabels()["team"], object.GetNamespace()), Version: object.GetResourceVersion(),
	}}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		m.parentUID = string(owner.UID)
	}
	m.noteHold(guard.ReadHold(object.GetAnnotations()))
	return m
}

func (m *member) noteHold(hold *guard.HeldDeletion) {
	if hold == nil || hold.Approved {
		return
	}
	var names []string
	for _, item := range hold.Items {
		names = append(names, item.Name)
	}
	m.Digest = hold.Digest
	m.HeldNames = guard.Names(names)
	m.HeldCause = hold.Cause
}

func (m *member) note(condition, message string) {
	switch condition {
	case v1alpha1.ConditionErrorOccurred:
		m.Reason = message
	case v1alpha1.ConditionDeletionHeld:
		m.Held, m.Reason = cmp.Or(m.Held, message), cmp.Or(m.Reason, message)
	}
}

func appMember(app *v1alpha1.Application) *member {
	m, destination := newMember(v1alpha1.KindApplication, app), app.Spec.Destination
	m.Project, m.Cluster = app.Spec.ProjectName(), cmp.Or(destination.Name, strings.Replace(destination.Server, v1alpha1.InClusterServer, "in-cluster", 1))
	m.Sync, m.Health = cmp.Or(app.Status.Sync.Status, v1alpha1.SyncStatusUnknown), cmp.Or(app.Status.Health.Status, v1alpha1.HealthUnknown)
	m.Revision, m.Reason, m.Paused = Revision(app), Reason(app), isPaused(app)
	m.Environment = cmp.Or(app.Labels["environment"], app.Labels["env"], app.Labels["stage"])
	if sources := app.Spec.AllSources(); len(sources) > 0 {
		m.path = sources[0].Path
	}
	for _, c := range app.Status.Conditions {
		m.note(c.Type, c.Message)
	}
	for _, r := range app.Status.Resources {
		if resource.MakesApps(schema.GroupKind{Group: r.Group, Kind: r.Kind}) {
			m.deploys = append(m.deploys, id(r.Kind, r.Namespace, r.Name))
		}
	}
	return m
}

func setMember(set *v1alpha1.ApplicationSet) *member {
	m := newMember(v1alpha1.KindApplicationSet, set)
	m.Health = set.Status.Health.Status
	for _, c := range set.Status.Conditions {
		if c.Status == metav1.ConditionTrue {
			m.note(c.Type, c.Message)
		}
	}
	return m
}

func sourceMember(source *flotilla.AppsSource) *member {
	m := newMember(flotilla.KindAppsSource, source)
	m.Health = source.Status.Health.Status
	for _, environment := range source.Spec.Environments {
		m.environments = append(m.environments, environment.Name)
	}
	for _, c := range source.Status.Conditions {
		if c.Status == metav1.ConditionTrue {
			m.note(c.Type, c.Message)
		}
	}
	return m
}

// place finds an app's environment by its label, its source's list, its folder, or else its cluster.
func (m *member) place(node *Node, parent *member) {
	for _, name := range cmp.Or(parent, m).environments {
		if strings.HasSuffix(m.Name, "-"+name) || slices.Contains(strings.Split(m.path, "/"), name) {
			node.Environment = cmp.Or(node.Environment, name)
		}
	}
	if found := environmentPattern.FindStringSubmatch(m.path); found != nil {
		node.Environment = cmp.Or(node.Environment, found[1])
	}
	node.Environment = cmp.Or(node.Environment, m.Cluster)
	node.Stem = cmp.Or(strings.Trim(strings.Replace("-"+m.Name+"-", "-"+node.Environment+"-", "-", 1), "-"), m.Name)
}

// Hierarchy is the Applications, sets and sources in view. It is safe for concurrent use.
type Hierarchy struct {
	mutex   sync.Mutex
	members map[string]*member
	// nodes is nil after a change.
	nodes []Node
}

func (h *Hierarchy) put(m *member, gone bool) (bool, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.members[m.ID], h.nodes = m, nil; gone {
		delete(h.members, m.ID)
	}
	return false, nil
}

// Hierarchy reads what is in view now.
func (c *Client) Hierarchy(ctx context.Context, s Selection) (*Hierarchy, error) {
	h := &Hierarchy{members: map[string]*member{}}
	if err := fill(ctx, c, h, v1alpha1.KindApplication, s, appMember); err != nil {
		return nil, err
	}
	return h, errors.Join(optional(fill(ctx, c, h, v1alpha1.KindApplicationSet, s, setMember)), optional(fill(ctx, c, h, flotilla.KindAppsSource, s, sourceMember)))
}

func fill[T any](ctx context.Context, c *Client, h *Hierarchy, kind string, s Selection, reduce func(*T) *member) error {
	objects, err := List[T](ctx, c, kind, s)
	for _, object := range objects {
		m := reduce(object)
		h.members[m.ID] = m
	}
	return err
}

// optional lets someone who may read only Applications see those.
func optional(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Track keeps a hierarchy current until the context ends.
func (c *Client) Track(ctx context.Context, s Selection, h *Hierarchy) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return Follow(ctx, c, v1alpha1.KindApplication, s, func(app *v1alpha1.Application, gone bool) (bool, error) { return h.put(appMember(app), gone) })
	})
	group.Go(func() error {
		return optional(Follow(ctx, c, v1alpha1.KindApplicationSet, s, func(set *v1alpha1.ApplicationSet, gone bool) (bool, error) { return h.put(setMember(set), gone) }))
	})
	group.Go(func() error {
		return optional(Follow(ctx, c, flotilla.KindAppsSource, s, func(source *flotilla.AppsSource, gone bool) (bool, error) { return h.put(sourceMember(source), gone) }))
	})
	return group.Wait()
}

// Nodes is ordered by name, and has no cycle. Do not change it.
func (h *Hierarchy) Nodes() []Node {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.nodes != nil {
		return h.nodes
	}
	ordered, byUID := make([]*member, 0, len(h.members)), map[string]*member{}
	for _, m := range h.members {
		ordered, byUID[m.uid] = append(ordered, m), m
	}
	slices.SortFunc(ordered, func(a, b *member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	parents := map[*member]*member{}
	link := func(child, parent *member) {
		for above := parent; above != nil; above = parents[above] {
			if above == child {
				return
			}
		}
		if child != nil && parents[child] == nil {
			parents[child] = parent
		}
	}
	for _, m := range ordered {
		link(m, byUID[m.parentUID])
	}
	for _, m := range ordered {
		for _, child := range m.deploys {
			link(h.members[child], m)
		}
	}
	h.nodes = make([]Node, len(ordered))
	for i, m := range ordered {
		if h.nodes[i] = m.Node; parents[m] != nil {
			h.nodes[i].Parent = parents[m].ID
		}
		if m.Kind == v1alpha1.KindApplication {
			m.place(&h.nodes[i], parents[m])
		}
	}
	return h.nodes
}
