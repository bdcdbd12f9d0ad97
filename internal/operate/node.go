package operate

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

var environmentFolder = regexp.MustCompile(`(?:^|/)(?:overlays|envs|environments)/([^/]+)`)

// Node is an Application, a set or a source, at a glance.
type Node struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Parent is the ID of what made it, if that is in view.
	Parent string `json:"parent,omitempty"`

	Team        string `json:"team"`
	Project     string `json:"project,omitempty"`
	Cluster     string `json:"cluster,omitempty"`
	Environment string `json:"environment,omitempty"`
	// Stem is the name that an app has in common with its other environments.
	Stem string `json:"stem,omitempty"`
	// Family is the same for the environments of one app, and tells it from namesakes of other teams or repositories.
	Family string `json:"family,omitempty"`
	// Running, Partial, Images, Behind and Follows are those of a Deployment.
	Running string `json:"running,omitempty"`
	Partial bool   `json:"partial,omitempty"`
	Images  string `json:"images,omitempty"`
	Behind  string `json:"behind,omitempty"`
	Follows string `json:"follows,omitempty"`
	// Promotable is true if a person can promote a newer version, or the app's removal.
	Promotable bool `json:"promotable,omitempty"`

	Sync     v1alpha1.SyncStatusCode   `json:"sync,omitempty"`
	Health   v1alpha1.HealthStatusCode `json:"health,omitempty"`
	Revision string                    `json:"revision,omitempty"`
	Reason   string                    `json:"reason,omitempty"`
	Paused   bool                      `json:"paused,omitempty"`
	Pinned   bool                      `json:"pinned,omitempty"`
	Syncing  bool                      `json:"syncing,omitempty"`
	// Attention leaves out a parent that is only as bad as a child, since the child has its own.
	Attention Attention `json:"attention,omitempty"`
	// Proposed says why an app is not synced until someone accepts it.
	Proposed string `json:"proposed,omitempty"`
	// Failure is the type of an app's first error condition, such as SyncError. An app can have one and be Synced and Healthy.
	Failure string `json:"failure,omitempty"`
	// Held is the message of the condition DeletionHeld. Not every such hold waits for an approval.
	Held string `json:"held,omitempty"`
	// Digest is that of a hold that waits for approval. HeldNames, which may be cut short, and
	// HeldCause sum that hold up. Client.Hold gives its whole list.
	Digest    string `json:"digest,omitempty"`
	HeldNames string `json:"heldNames,omitempty"`
	HeldCause string `json:"heldCause,omitempty"`
	// AwaitsDeletion is true of an app whose folder has gone, and that only an ancestor's hold keeps. That hold has the attention.
	AwaitsDeletion bool `json:"awaitsDeletion,omitempty"`
	// Version changes whenever the object does.
	Version string `json:"version"`
}

// NamespacedName identifies the node among those of its kind.
func (n Node) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: n.Namespace, Name: n.Name}
}

// NodeID gives the ID of an Application, a set or a source.
func NodeID(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

// entry is a Node, and the facts from which its parent and its environment are worked out.
type entry struct {
	Node
	uid       types.UID
	parentUID types.UID
	// repoURL and path are those of an app's first source.
	repoURL, path string
	// deploys are the IDs of the Applications, sets and sources among an app's objects.
	deploys []string
	// environments are those that a source lists.
	environments []string
	// held has the IDs of what its hold would delete.
	held sets.Set[string]
	// lacksFolder is true of an app whose only error is that its source.path does not exist.
	lacksFolder bool
	// wasDegraded is true of an app that has only been Progressing since it was last seen Degraded.
	wasDegraded bool
}

func newEntry(kind string, object metav1.Object) *entry {
	e := &entry{
		Node: Node{
			ID:        NodeID(kind, object.GetNamespace(), object.GetName()),
			Kind:      kind,
			Namespace: object.GetNamespace(),
			Name:      object.GetName(),
			Team:      cmp.Or(object.GetLabels()["team"], object.GetNamespace()),
			Version:   object.GetResourceVersion(),
		},
		uid:       object.GetUID(),
		parentUID: types.UID(object.GetLabels()[v1alpha1.LabelParentUID]),
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		e.parentUID = owner.UID
	}
	e.noteHold(guard.ReadHold(object.GetAnnotations()))
	if err := v1alpha1.Malformed(object); err != nil {
		e.Reason = err.Error()
		e.Attention = AttentionError
	}
	return e
}

func (e *entry) noteHold(hold *guard.HeldDeletion) {
	if hold == nil || hold.Approved {
		return
	}
	var names []string
	e.held = sets.New[string]()
	for _, item := range hold.Items {
		e.held.Insert(NodeID(item.Kind, item.Namespace, item.Name))
		names = append(names, item.Name)
	}
	e.Digest = hold.Digest
	e.HeldNames = guard.Names(names)
	e.HeldCause = hold.Cause
	e.Attention = AttentionApproval
}

// noteHealth takes the health of a set or a source, whose message names the worst child.
func (e *entry) noteHealth(health v1alpha1.HealthStatus) {
	e.Health = health.Status
	if health.Status != v1alpha1.HealthHealthy {
		e.Reason = health.Message
	}
}

func (e *entry) noteCondition(conditionType, message string) {
	switch conditionType {
	case v1alpha1.ConditionErrorOccurred:
		e.Reason = message
		e.Attention = AttentionError
	case v1alpha1.ConditionDeletionHeld:
		e.Attention = cmp.Or(e.Attention, AttentionHeld)
		e.Held = cmp.Or(e.Held, message)
		// A failing child must not hide a hold, which only a person can end.
		switch {
		case e.Reason == "":
			e.Reason = message
		case e.Reason != message:
			e.Reason = "a deletion is held; " + e.Reason
		}
	}
}

func appEntry(app *v1alpha1.Application) *entry {
	e := newEntry(v1alpha1.KindApplication, app)
	destination := app.Spec.Destination
	e.Project = app.Spec.ProjectName()
	e.Cluster = cmp.Or(destination.Name, strings.Replace(destination.Server, v1alpha1.InClusterServer, "in-cluster", 1))
	e.Environment = cmp.Or(app.Labels[flotilla.LabelEnvironment], app.Labels["environment"], app.Labels["env"], app.Labels["stage"])
	e.Sync = SyncStatus(app)
	e.Health = Health(app)
	e.Revision = Revision(app)
	e.Reason = Reason(app)
	e.Failure = Failure(app)
	e.Paused = v1alpha1.IsPaused(app)
	e.Pinned = v1alpha1.IsPinned(app)
	e.Syncing = app.Operation != nil
	e.Proposed = Proposal(app)
	e.Running = runningRevision(app)
	e.Partial = PartialSync(app) != nil
	e.Images = strings.Join(app.Status.Summary.Images, " ")
	e.Behind = newerRevision(app)
	e.Follows = promotion.LeaderOf(app)
	e.Promotable = promotion.Read(app).Promotable() != nil

	if sources := app.Spec.AllSources(); len(sources) > 0 {
		e.repoURL = settings.NormalizeURL(sources[0].RepoURL)
		e.path = sources[0].Path
	}
	for _, condition := range app.Status.Conditions {
		e.noteCondition(condition.Type, condition.Message)
	}
	e.Attention = attentionOf(app, &e.Node)
	e.lacksFolder = lacksOnlyItsFolder(app)
	for _, object := range app.Status.Resources {
		if resource.MakesApps(schema.GroupKind{Group: object.Group, Kind: object.Kind}) {
			e.deploys = append(e.deploys, NodeID(object.Kind, object.Namespace, object.Name))
		}
	}
	return e
}

func setEntry(set *v1alpha1.ApplicationSet) *entry {
	e := newEntry(v1alpha1.KindApplicationSet, set)
	e.noteHealth(set.Status.Health)
	for _, condition := range set.Status.Conditions {
		if condition.Status == metav1.ConditionTrue {
			e.noteCondition(condition.Type, condition.Message)
		}
	}
	return e
}

func sourceEntry(source *flotilla.AppsSource) *entry {
	e := newEntry(flotilla.KindAppsSource, source)
	e.noteHealth(source.Status.Health)
	for _, environment := range source.Spec.Environments {
		e.environments = append(e.environments, environment.Name)
	}
	for _, condition := range source.Status.Conditions {
		if condition.Status == metav1.ConditionTrue {
			e.noteCondition(condition.Type, condition.Message)
		}
	}
	return e
}

// node completes the entry's Node.
func (e *entry) node(parents parentMap) Node {
	node := e.Node
	if e.lacksFolder && parents.isHeldAbove(e) {
		deferToHold(&node)
	}
	parent := parents[e]
	if parent != nil {
		node.Parent = parent.ID
	}
	if e.Kind == v1alpha1.KindApplication {
		node.Environment = e.findEnvironment(parent)
		node.Stem = promotion.Stem(e.Name, node.Environment)
		node.Family = e.family(node.Stem)
	}
	return node
}

// family is a digest, since a repository's address may hold a password.
func (e *entry) family(stem string) string {
	sum := sha256.Sum256([]byte(e.Namespace + "\n" + e.Team + "\n" + e.repoURL + "\n" + stem))
	return hex.EncodeToString(sum[:6])
}

// findEnvironment goes by an app's label, its source's list, its folder, or else its cluster.
func (e *entry) findEnvironment(parent *entry) string {
	if e.Environment != "" {
		return e.Environment
	}
	if parent != nil {
		folders := strings.Split(e.path, "/")
		for _, name := range parent.environments {
			if strings.HasSuffix(e.Name, "-"+name) || slices.Contains(folders, name) {
				return name
			}
		}
	}
	if match := environmentFolder.FindStringSubmatch(e.path); match != nil {
		return match[1]
	}
	return e.Cluster
}
