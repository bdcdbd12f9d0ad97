// Package change describes what will happen to apps and objects, with Secret
// values masked, and writes that for a terminal or a pull request.
package change

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// hiddenAnnotations are never shown. The first repeats a whole object, and so a Secret's values. The others are the controller's bookkeeping.
var hiddenAnnotations = []string{
	"kubectl.kubernetes.io/last-applied-configuration", v1alpha1.AnnotationMemo, v1alpha1.AnnotationReport, v1alpha1.AnnotationListedAt,
}

// Action is what happens to one thing.
type Action string

// The actions. What is held or kept is no longer wanted, and stays all the same.
const (
	Added   Action = "added"
	Changed Action = "changed"
	Moved   Action = "moved"
	Deleted Action = "deleted"
	Held    Action = "held"
	Kept    Action = "kept"
)

// Item is an object, or an Application, set or source with the objects that it deploys.
type Item struct {
	Kind      string `json:"kind"`
	Group     string `json:"group,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Action    Action `json:"action"`
	Note      string `json:"note,omitempty"`
	Diff      string `json:"diff,omitempty"`
	Objects   []Item `json:"objects,omitempty"`
	// WaitsFor is empty for what comes with the merge. With Promotion, Follows names the Application that goes first.
	WaitsFor Wait   `json:"waitsFor,omitempty"`
	Follows  string `json:"follows,omitempty"`
}

// New makes an Item with no diff.
func New(key resource.Key, action Action, note string) Item {
	return Item{Kind: key.Kind, Group: key.Group, Namespace: key.Namespace, Name: key.Name, Action: action, Note: note}
}

// Key identifies what changes.
func (i *Item) Key() resource.Key {
	return resource.Key{Group: i.Group, Kind: i.Kind, Namespace: i.Namespace, Name: i.Name}
}

func (i *Item) title() string {
	return i.Kind + " " + strings.TrimPrefix(i.Namespace+"/"+i.Name, "/")
}

// Between gives the unified diff of two objects, of which one may be nil. It is empty if they are equal.
// It masks the values that the redactors know, and those of the objects themselves if they are Secrets.
func Between(before, after map[string]any, redactors ...*diff.Redactor) string {
	own := diff.NewRedactor()
	own.AddObject(before)
	own.AddObject(after)
	masker := newMasker(own.With(redactors...))

	before = readable(before)
	after = readable(after)
	beforeText := toYAML(masker.object(before, after, "before"))
	afterText := toYAML(masker.object(after, before, "after"))

	text := udiff.Unified("a", "b", beforeText, afterText)
	return masker.finish(strings.TrimPrefix(text, "--- a\n+++ b\n"))
}

func toYAML(object map[string]any) string {
	if object == nil {
		return ""
	}
	encoded, _ := yaml.Marshal(object) // It was decoded from JSON.
	return string(encoded)
}

// readable is a copy without what the server keeps, and without the hidden annotations.
func readable(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	copied := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(diff.Content(object))}
	annotations := copied.GetAnnotations()
	for _, name := range hiddenAnnotations {
		delete(annotations, name)
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	copied.SetAnnotations(annotations)
	return copied.Object
}
