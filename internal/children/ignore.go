package children

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

// ignore is one entry of ignoreApplicationDifferences.
type ignore struct {
	name  string
	paths *diff.Paths
}

func compileIgnores(rules []v1alpha1.IgnoreApplicationDifferences) ([]ignore, error) {
	ignores := make([]ignore, len(rules))
	for i, rule := range rules {
		paths, err := diff.NewPaths(rule.JSONPointers, rule.JQPathExpressions)
		if err != nil {
			return nil, fmt.Errorf("ignoreApplicationDifferences: %w", err)
		}
		ignores[i] = ignore{rule.Name, paths}
	}
	return ignores, nil
}

// rulesFor picks the rules that apply to the child of this name.
func rulesFor(name string, ignores []ignore) []*diff.Paths {
	var rules []*diff.Paths
	for _, rule := range ignores {
		if rule.name == "" || rule.name == name {
			rules = append(rules, rule.paths)
		}
	}
	return rules
}

// keepIgnored gives the desired child with the ignored fields of the live one.
func keepIgnored(rules []*diff.Paths, desired, live *v1alpha1.Application) (*v1alpha1.Application, error) {
	if len(rules) == 0 {
		return desired, nil
	}
	kept, err := carryIgnored(rules, desired, live)
	if err != nil {
		return nil, err
	}

	// Keeping an option such as prune keeps the block automated, which would leave on what the template turns off.
	if !hasAutomatedBlock(desired) && hasAutomatedBlock(kept) {
		disabled := desired.DeepCopy()
		if disabled.Spec.SyncPolicy == nil {
			disabled.Spec.SyncPolicy = &v1alpha1.SyncPolicy{}
		}
		disabled.Spec.SyncPolicy.Automated = &v1alpha1.SyncPolicyAutomated{Enabled: new(false)}
		kept, err = carryIgnored(rules, disabled, live)
		if err != nil {
			return nil, err
		}
	}
	// A source that the template has dropped takes its ignored fields along, as an element of sources does.
	if desired.Spec.Source == nil && kept.Spec.Source != nil && kept.Spec.Source.RepoURL == "" {
		kept.Spec.Source = nil
	}
	return kept, nil
}

func hasAutomatedBlock(app *v1alpha1.Application) bool {
	return app.Spec.SyncPolicy != nil && app.Spec.SyncPolicy.Automated != nil
}

func carryIgnored(rules []*diff.Paths, desired, live *v1alpha1.Application) (*v1alpha1.Application, error) {
	desiredContent, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
	if err != nil {
		return nil, err
	}
	liveContent, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	if err != nil {
		return nil, err
	}
	content, err := diff.CarryIgnored(rules, desiredContent, liveContent)
	if err != nil {
		return nil, fmt.Errorf("ignoreApplicationDifferences: %w", err)
	}
	kept := &v1alpha1.Application{}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(content, kept)
	return kept, err
}
