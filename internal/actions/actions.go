// Package actions says what a person can do to one live object, such as restart or scale it, and which writes
// that takes. It does no I/O.
package actions

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Action is one thing that can be done to objects of a kind.
type Action struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Parameter names the one value that it needs, if any.
	Parameter string `json:"parameter,omitempty"`
	// Disabled is true if it makes no sense for the object as that is now.
	Disabled bool `json:"disabled,omitempty"`
}

// Fields is part of a JSON merge patch. A nil value removes its field.
type Fields = map[string]any

// Writes carry an action out. Status is written first.
type Writes struct {
	Spec, Status Fields
	Create       *unstructured.Unstructured
}

// request is all that an action's writes depend on.
type request struct {
	object    *unstructured.Unstructured
	parameter string
	now       time.Time
}

type definition struct {
	name, description, parameter string
	// applies is nil for an action that always does.
	applies func(*unstructured.Unstructured) bool
	writes  func(request) (Writes, error)
}

var definitions = map[schema.GroupKind][]definition{
	{Group: "apps", Kind: "Deployment"}:     {restart, scale, pauseDeployment, resumeDeployment},
	{Group: "apps", Kind: "StatefulSet"}:    {restart, scale},
	{Group: "apps", Kind: "DaemonSet"}:      {restart},
	{Group: "batch", Kind: "CronJob"}:       {createJob, suspend, resumeSuspended},
	{Group: "batch", Kind: "Job"}:           {suspend, resumeSuspended, terminateJob},
	{Group: "argoproj.io", Kind: "Rollout"}: rolloutActions,
}

// Exist reports whether a kind has any actions.
func Exist(kind schema.GroupKind) bool { return len(definitions[kind]) > 0 }

// For lists the actions of an object's kind.
func For(object *unstructured.Unstructured) []Action {
	var all []Action
	for _, d := range definitions[object.GroupVersionKind().GroupKind()] {
		all = append(all, Action{Name: d.name, Description: d.description, Parameter: d.parameter, Disabled: !d.appliesTo(object)})
	}
	return all
}

func (d definition) appliesTo(object *unstructured.Unstructured) bool {
	return d.applies == nil || d.applies(object)
}

// Plan gives the writes of the named action. It refuses one that is disabled.
func Plan(object *unstructured.Unstructured, name string, parameters map[string]string, now time.Time) (Writes, error) {
	var known []string
	for _, d := range definitions[object.GroupVersionKind().GroupKind()] {
		if d.name != name {
			known = append(known, d.name)
			continue
		}
		if !d.appliesTo(object) {
			return Writes{}, fmt.Errorf("%s does not apply to %s %s in its present state", name, object.GetKind(), object.GetName())
		}
		for given := range parameters {
			if given != d.parameter {
				return Writes{}, fmt.Errorf("%s has no parameter %q", name, given)
			}
		}
		return d.writes(request{object: object, parameter: parameters[d.parameter], now: now.UTC()})
	}
	if len(known) == 0 {
		return Writes{}, fmt.Errorf("a %s has no actions", object.GetKind())
	}
	return Writes{}, fmt.Errorf("a %s has no action %q, only %s", object.GetKind(), name, strings.Join(known, ", "))
}

func always(writes Writes) func(request) (Writes, error) {
	return func(request) (Writes, error) { return writes, nil }
}

func isTrue(object *unstructured.Unstructured, path ...string) bool {
	value, _, _ := unstructured.NestedBool(object.Object, path...)
	return value
}

func listAt(object *unstructured.Unstructured, path ...string) []any {
	list, _, _ := unstructured.NestedSlice(object.Object, path...)
	return list
}
