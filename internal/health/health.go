// Package health tells whether an object works: by a Lua script if there is
// one, else by a built-in rule, else by the conventions of custom resources.
package health

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Status is an object's health. An empty one says that its kind has no check.
type Status = v1alpha1.HealthStatus

var bestFirst = []v1alpha1.HealthStatusCode{
	v1alpha1.HealthHealthy, v1alpha1.HealthSuspended, v1alpha1.HealthProgressing,
	v1alpha1.HealthMissing, v1alpha1.HealthDegraded, v1alpha1.HealthUnknown,
}

// Worse is the worse of two statuses.
func Worse(a, b v1alpha1.HealthStatusCode) v1alpha1.HealthStatusCode {
	if slices.Index(bestFirst, b) > slices.Index(bestFirst, a) {
		return b
	}
	return a
}

// Checker is safe for concurrent use.
type Checker struct {
	// scripts is in order of priority.
	scripts []*Script
}

// NewChecker takes the scripts of argocd-cm, and those of --health-checks, which yield to them.
func NewChecker(configured, bundled map[string]settings.HealthScript) *Checker {
	return &Checker{scripts: slices.Concat(newScripts(configured), newScripts(bundled))}
}

// Unchecked is the health of an object whose script has yet to run.
var Unchecked = progressing("waiting for its health check")

// Assess gives an object's health without running Lua, so it is always quick.
// If a script decides, Assess gives Unchecked and that script, for the caller to run.
func (c *Checker) Assess(object *unstructured.Unstructured) (Status, *Script) {
	if object.GetDeletionTimestamp() != nil && !slices.Contains(object.GetFinalizers(), v1alpha1.FinalizerHook) {
		return progressing("it is being deleted"), nil
	}

	name := kindName(object.GroupVersionKind().GroupKind())
	if script := c.scriptNamed(name); script != nil {
		return Unchecked, script
	}
	if rule, found := rules[name]; found {
		return rule(object.Object), nil
	}
	if diff.IsBuiltIn(object.GetAPIVersion()) {
		return Status{}, nil
	}
	return customResource(object.Object), nil
}

// Check assesses an object, and runs its script if it has one. An error comes with the status Unknown.
func (c *Checker) Check(object *unstructured.Unstructured) (Status, error) {
	status, script := c.Assess(object)
	if script == nil {
		return status, nil
	}
	content, err := json.Marshal(object.Object)
	if err != nil {
		return unknown(err.Error()), err
	}
	return script.Run(context.Background(), content)
}

// ScriptFor gives the script that checks objects of a kind, or nil.
func (c *Checker) ScriptFor(kind schema.GroupKind) *Script {
	return c.scriptNamed(kindName(kind))
}

func (c *Checker) scriptNamed(name string) *Script {
	for _, script := range c.scripts {
		if script.pattern == "*/*" || settings.MatchGlob(script.pattern, name) {
			return script
		}
	}
	return nil
}

// kindName spells a kind as the keys of rules and scripts do.
func kindName(kind schema.GroupKind) string {
	if kind.Group == "" {
		return kind.Kind
	}
	return kind.Group + "/" + kind.Kind
}

var healthy = Status{Status: v1alpha1.HealthHealthy}

func progressing(format string, args ...any) Status {
	return Status{Status: v1alpha1.HealthProgressing, Message: fmt.Sprintf(format, args...)}
}

func degraded(message string) Status {
	return Status{Status: v1alpha1.HealthDegraded, Message: message}
}

func suspended(message string) Status {
	return Status{Status: v1alpha1.HealthSuspended, Message: message}
}

func unknown(message string) Status {
	return Status{Status: v1alpha1.HealthUnknown, Message: message}
}
