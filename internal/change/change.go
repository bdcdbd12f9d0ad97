// Package change describes what will happen to apps and objects, with Secret
// values masked, and writes that for a terminal or a pull request.
package change

import (
	"fmt"
	"maps"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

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
}

// New makes an Item with no diff.
func New(key resource.Key, action Action, note string) Item {
	return Item{Kind: key.Kind, Group: key.Group, Namespace: key.Namespace, Name: key.Name, Action: action, Note: note}
}

func (i *Item) title() string {
	return i.Kind + " " + strings.TrimPrefix(i.Namespace+"/"+i.Name, "/")
}

// Between gives the unified diff of two objects, of which one may be nil. It is empty if they are equal.
func Between(before, after map[string]any, redactors ...*diff.Redactor) string {
	sides := [2]map[string]any{readable(before), readable(after)}
	maskSecret(sides)
	var texts [2]string
	for i, side := range sides {
		if side != nil {
			encoded, _ := yaml.Marshal(side) // It was decoded from JSON.
			texts[i] = string(encoded)
		}
	}
	text := strings.TrimPrefix(udiff.Unified("a", "b", texts[0], texts[1]), "--- a\n+++ b\n")
	for _, redactor := range append(redactors, nil) {
		text = redactor.Text(text)
	}
	return text
}

// readable is a copy without what the server keeps, and without the annotation that repeats a whole Secret.
func readable(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	copied := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(diff.Content(object))}
	annotations := copied.GetAnnotations()
	if delete(annotations, "kubectl.kubernetes.io/last-applied-configuration"); len(annotations) == 0 {
		annotations = nil
	}
	copied.SetAnnotations(annotations)
	return copied.Object
}

// maskSecret hides each value, and still shows which ones differ.
func maskSecret(sides [2]map[string]any) {
	for _, field := range []string{"data", "stringData"} {
		var values [2]map[string]any
		for i, side := range sides {
			values[i], _ = side[field].(map[string]any)
		}
		for i, side := range sides {
			if side["kind"] != resource.Secret.Kind || side["apiVersion"] != "v1" || side[field] == nil {
				continue
			}
			masked := maps.Clone(values[i])
			for key, value := range masked {
				masked[key] = "***"
				if other, both := values[1-i][key]; both && fmt.Sprint(other) != fmt.Sprint(value) {
					masked[key] = [2]string{"*** (before)", "*** (after)"}[i]
				}
			}
			side[field] = masked
		}
	}
}
