package discovery

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// environmentParents are the folders whose subfolders stand for environments.
var environmentParents = []string{"overlays", "envs", "environments"}

func isEnvironmentParent(name string) bool { return slices.Contains(environmentParents, name) }

// environment is the source's settings for one environment, or for the only one.
type environment struct {
	v1alpha1.Environment
	defaults []*layer
	// followed starts with the environment that it follows, and ends with the one that follows git.
	followed []v1alpha1.Environment
}

// cluster is the one that the source's defaults give the environment. It is the zero value if they give none.
func (e *environment) cluster() argo.ApplicationDestination {
	var chosen argo.ApplicationDestination
	for _, defaults := range e.defaults {
		for _, l := range []*layer{defaults, defaults.section(e.Name)} {
			if l != nil && l.setsCluster() {
				chosen = argo.ApplicationDestination{Name: l.Destination.Name, Server: l.Destination.Server}
			}
		}
	}
	return chosen
}

// environmentLabel is the value of the label flotilla.dev/environment. It is empty for a source that lists none.
func (s *scan) environmentLabel() string {
	if len(validation.IsValidLabelValue(s.env.Name)) == 0 {
		return s.env.Name
	}
	return Label(s.env.Name)
}

// readEnvironments gives one with no name for a source that lists none.
func (f *finder) readEnvironments() ([]*environment, error) {
	common, err := specLayer("spec.defaults", f.spec.Defaults)
	if err != nil {
		return nil, err
	}
	listed := f.spec.Environments
	if len(listed) == 0 {
		listed = []v1alpha1.Environment{{}}
	}

	var environments []*environment
	for _, given := range listed {
		own, err := specLayer("the defaults of environment "+given.Name, given.Defaults)
		if err != nil {
			return nil, err
		}
		own.ofEnvironment = true

		// An environment's includes replace the source's, and its excludes add to them.
		if len(given.Include) == 0 {
			given.Include = f.spec.Include
		}
		given.Exclude = slices.Concat(f.spec.Exclude, given.Exclude)

		followed, err := followedBy(given, listed)
		if err != nil {
			return nil, err
		}
		if len(followed) > 0 {
			given.Revision = followed[len(followed)-1].Revision
		}
		environments = append(environments, &environment{Environment: given, defaults: []*layer{common, own}, followed: followed})
	}

	if err := validatePatterns(f.allPatterns(environments)); err != nil {
		return nil, err
	}
	return environments, nil
}

func (f *finder) allPatterns(environments []*environment) []string {
	patterns := slices.Concat(f.spec.Order, f.spec.ApplicationFiles)
	for _, rule := range f.spec.Projects {
		patterns = append(patterns, rule.Path)
	}
	for _, env := range environments {
		patterns = slices.Concat(patterns, env.Include, env.Exclude)
	}
	return patterns
}

func (f *finder) isEnvironment(name string) bool {
	return slices.ContainsFunc(f.spec.Environments, func(e v1alpha1.Environment) bool { return e.Name == name })
}
