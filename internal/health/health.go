// Package health tells whether an object works: by a Lua script if there is
// one, else by a built-in check, else by the general rule for custom resources.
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
	return &Checker{scripts: slices.Concat(newScripts(configured, RuleConfiguredScript), newScripts(bundled, RuleFolderScript))}
}

// Unchecked is the health of an object whose script has yet to run.
var Unchecked = progressing("waiting for its health check")

// Rule names what decided an object's health.
type Rule string

// The rules, in their order of priority.
const (
	RuleDeletion         Rule = "deletion"
	RuleConfiguredScript Rule = "Lua check of argocd-cm"
	RuleFolderScript     Rule = "Lua check of --health-checks"
	RuleBuiltIn          Rule = "built-in check"
	RuleGeneral          Rule = "general rule"
	RuleNone             Rule = "none"
)

// Assessment is an object's health, and how it was found.
type Assessment struct {
	Health Status
	Rule   Rule
	// Script is the Lua check that decides, if there is one.
	Script *Script
	// Silent says that a custom resource has no status yet. If ReportsStatus says that its kind
	// gets one, the object is AwaitingFirstStatus at first, and has Health only after that.
	Silent bool
}

// Assess gives an object's health without running Lua, so it is always quick.
// If a script decides, Assess gives Unchecked and that script, for the caller to run.
func (c *Checker) Assess(object *unstructured.Unstructured) Assessment {
	if object.GetDeletionTimestamp() != nil && !slices.Contains(object.GetFinalizers(), v1alpha1.FinalizerHook) {
		return Assessment{Health: progressing("it is being deleted"), Rule: RuleDeletion}
	}

	kind := object.GroupVersionKind()
	name := kindName(kind.GroupKind())
	if script := c.scriptNamed(name); script != nil {
		return Assessment{Health: Unchecked, Rule: script.origin, Script: script}
	}
	if rule, found := rules[name]; found {
		return Assessment{Health: rule(object.Object), Rule: RuleBuiltIn}
	}
	if diff.IsBuiltIn(object.GetAPIVersion()) {
		return Assessment{Rule: RuleNone}
	}
	return c.assessCustom(kind, readCustom(object.Object))
}

func (c *Checker) assessCustom(kind schema.GroupVersionKind, object *custom) Assessment {
	if isStaticHelmRepository(kind.GroupKind(), object) {
		return Assessment{Rule: RuleNone}
	}
	isSilent := object.isSilent() && c.MayBeSilent(kind)

	builtIn := checkFor(kind.GroupKind())
	if builtIn != nil {
		return Assessment{Health: builtIn.run(object), Rule: RuleBuiltIn, Silent: isSilent}
	}

	status := generalRule(object)
	if status.Status == "" {
		return Assessment{Rule: RuleNone, Silent: isSilent}
	}
	return Assessment{Health: status, Rule: RuleGeneral}
}

// Check assesses an object, and runs its script if it has one. An error comes with the status Unknown.
// It looks at no clock, so it takes a silent object to be new. The CRD of the object's kind may be nil.
func (c *Checker) Check(ctx context.Context, object, crd *unstructured.Unstructured) (Assessment, error) {
	assessment := c.Assess(object)
	if assessment.Silent && ReportsStatus(object.GroupVersionKind(), crd) {
		return Assessment{Health: AwaitingFirstStatus, Rule: RuleGeneral, Silent: true}, nil
	}
	if assessment.Script == nil {
		return assessment, nil
	}

	content, err := json.Marshal(object.Object)
	if err != nil {
		assessment.Health = unknown(err.Error())
		return assessment, err
	}
	assessment.Health, err = assessment.Script.Run(ctx, content)
	return assessment, err
}

// IsBuiltIn reports whether a kind has a check of its own, without any script.
func IsBuiltIn(kind schema.GroupKind) bool {
	return rules[kindName(kind)] != nil || checkFor(kind) != nil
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
