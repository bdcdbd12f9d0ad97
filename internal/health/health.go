// Package health tells whether an object works: by a Lua script if there is
// one, else by a built-in rule, else by the conventions of custom resources.
package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	scripts []*script
}

// NewChecker takes the scripts of argocd-cm, and those of --health-checks, which yield to them.
func NewChecker(configured, bundled map[string]settings.HealthScript) *Checker {
	return &Checker{scripts: slices.Concat(newScripts(configured), newScripts(bundled))}
}

// Check assesses an object. An error comes with the status Unknown.
func (c *Checker) Check(object *unstructured.Unstructured) (Status, error) {
	if object.GetDeletionTimestamp() != nil && !slices.Contains(object.GetFinalizers(), v1alpha1.FinalizerHook) {
		return progressing("it is being deleted"), nil
	}
	kind := object.GroupVersionKind()
	name := kind.Kind
	if kind.Group != "" {
		name = kind.Group + "/" + kind.Kind
	}
	for _, s := range c.scripts {
		if s.pattern != "*/*" && !settings.MatchGlob(s.pattern, name) {
			continue
		}
		status, err := s.run(object.Object)
		if err != nil {
			err = fmt.Errorf("correct the health script for %s: %w", s.pattern, err)
			return Status{Status: v1alpha1.HealthUnknown, Message: err.Error()}, err
		}
		return status, nil
	}
	if rule, found := rules[name]; found {
		return rule(object.Object), nil
	}
	if diff.IsBuiltIn(object.GetAPIVersion()) {
		return Status{}, nil
	}
	return customResource(object.Object), nil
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
