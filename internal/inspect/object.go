package inspect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/actions"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Object is one member of a Tree, at a glance.
type Object struct {
	// ID is GROUP:KIND:NAMESPACE/NAME, as flotilla app sync --resource takes it.
	ID        string `json:"id"`
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Owner is the ID of the object that made it. It is empty for the app's own objects.
	Owner string `json:"owner,omitempty"`

	Sync    v1alpha1.SyncStatusCode   `json:"sync,omitempty"`
	Health  v1alpha1.HealthStatusCode `json:"health,omitempty"`
	Message string                    `json:"message,omitempty"`
	// Summary is a few words such as "2/3 ready".
	Summary string `json:"summary,omitempty"`
	Hook    bool   `json:"hook,omitempty"`
	// Extra is true of an object that has left git.
	Extra bool `json:"extra,omitempty"`
	// Unreadable says why nothing is known of the live object.
	Unreadable string `json:"unreadable,omitempty"`

	// The rest is empty unless the object exists.
	Created    metav1.Time      `json:"created,omitzero"`
	Containers []string         `json:"containers,omitempty"`
	Actions    []actions.Action `json:"actions,omitempty"`
	// Failing names the container of a pod whose log says what is wrong.
	Failing string `json:"failing,omitempty"`
	// Version changes with every write, and Content only with one that a diff could show.
	Version string `json:"version,omitempty"`
	Content string `json:"content,omitempty"`

	live        *unstructured.Unstructured
	root        *Object
	interrupted bool
	// isForeign is true if it exists, and lacks the app's marker.
	isForeign bool
	// liveMessage may repeat a decrypted value, so it is kept from Message until Tree.ShowLiveMessages.
	liveMessage string
}

// contentSeed never leaves the process, so that nobody can guess a Secret's value from its Content.
var contentSeed = maphash.MakeSeed()

// Key identifies the object in its cluster.
func (o *Object) Key() resource.Key {
	return resource.Key{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

// ObjectID gives the ID that an object has in a Tree.
func ObjectID(key resource.Key) string {
	return key.Group + ":" + key.Kind + ":" + key.Namespace + "/" + key.Name
}

func newObject(key resource.Key, live *unstructured.Unstructured) *Object {
	o := &Object{ID: ObjectID(key), Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, live: live}
	o.root = o
	if live == nil {
		return o
	}
	content, _ := json.Marshal(diff.Content(live.Object)) // It was decoded from JSON.
	o.Content = strconv.FormatUint(maphash.Bytes(contentSeed, content), 36)
	o.Version = live.GetResourceVersion()
	o.Created = live.GetCreationTimestamp()
	o.Actions = actions.For(live)
	o.Summary = summarizeReplicas(live)
	if health.IsBuiltIn(key.GroupKind()) {
		assessed := health.NewChecker(nil, nil).Assess(live).Health
		o.Health = assessed.Status
		o.liveMessage = assessed.Message
	}
	if pod := o.pod(); pod != nil {
		o.describePod(pod)
	}
	return o
}

func describeDescendant(live *unstructured.Unstructured, owner *Object) *Object {
	o := newObject(keyOfLive(live), live)
	o.Owner = owner.ID
	o.root = owner.root
	return o
}

// describeListed takes the controller's word on health, since that knows the installation's own checks.
func describeListed(app *v1alpha1.Application, listed v1alpha1.ResourceStatus, live *unstructured.Unstructured, readErr error) *Object {
	o := newObject(resource.ListedKey(listed), live)
	o.Sync = listed.Status
	o.Hook = listed.Hook
	o.Extra = listed.RequiresPruning
	if readErr != nil {
		o.Unreadable = readErr.Error()
		o.interrupted = IsInterruption(readErr)
		o.isForeign = errors.Is(readErr, errNotTheApps)
	}
	if listed.Health != nil {
		if o.Health != listed.Health.Status {
			o.liveMessage = ""
		}
		o.Health = listed.Health.Status
		o.Message = listed.Health.Message
	}
	for _, result := range hookResults(app) {
		if (resource.Key{Group: result.Group, Kind: result.Kind, Namespace: result.Namespace, Name: result.Name}) == o.Key() {
			o.noteHookResult(result)
		}
	}
	if o.Message != "" {
		o.liveMessage = ""
	}
	return o
}

func (o *Object) noteHookResult(result v1alpha1.ResourceResult) {
	o.Summary = string(result.HookType) + " hook"
	switch result.HookPhase {
	case v1alpha1.OperationFailed, v1alpha1.OperationError:
		o.Health = v1alpha1.HealthDegraded
		o.Message = cmp.Or(result.Message, o.Message)
	case v1alpha1.OperationSucceeded:
		o.Health = v1alpha1.HealthHealthy
	case v1alpha1.OperationRunning, v1alpha1.OperationTerminating:
		o.Health = v1alpha1.HealthProgressing
	}
}

func summarizeReplicas(live *unstructured.Unstructured) string {
	wanted, found, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if !found || live.GroupVersionKind().Group != "apps" {
		return ""
	}
	ready, _, _ := unstructured.NestedInt64(live.Object, "status", "readyReplicas")
	return fmt.Sprintf("%d/%d ready", ready, wanted)
}
