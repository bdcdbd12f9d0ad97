package unmade

import (
	"encoding/json"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// A set or a source that fails as a whole, or has yet to be written, cannot say which children it would make.
// Its spec still says where it looks for them.

// templateActions matches one action of a template, or several in a row.
var templateActions = regexp.MustCompile(`(?s)(\{\{.*?\}\})+`)

// Reach is where a set or a source looks for apps. It has a Root, or else patterns.
type Reach struct {
	// Repository is a digest. It is empty if it may be any.
	Repository string `json:"repository,omitempty"`
	// Root is the folder that a source scans.
	Root string `json:"root,omitempty"`
	// Directories and Files are as in a git generator.
	Directories []v1alpha1.GitPathPattern `json:"directories,omitempty"`
	Files       []v1alpha1.GitPathPattern `json:"files,omitempty"`
}

// ReachesOf reads the spec of a set or a source. It gives nothing for any other object.
func ReachesOf(parent metav1.Object) []Reach {
	switch parent := parent.(type) {
	case *v1alpha1.ApplicationSet:
		return reachesOfSet(&parent.Spec)
	case *flotilla.AppsSource:
		return reachesOfSource(&parent.Spec)
	}
	return nil
}

func reachesOfSet(spec *v1alpha1.ApplicationSetSpec) []Reach {
	reaches := reachesOfTemplate(&spec.Template.Spec)
	sources := spec.Template.Spec.AllSources()
	isTemplated := func(source v1alpha1.ApplicationSource) bool { return templateActions.MatchString(source.Path) }
	// If all children deploy one chart, the generators' folders hold only parameters.
	hasFixedFolders := len(sources) > 0 && !slices.ContainsFunc(sources, isTemplated) && spec.TemplatePatch == nil
	if hasFixedFolders {
		return reaches
	}
	return append(reaches, reachesOfGenerators(spec.Generators)...)
}

func reachesOfGenerators(generators []v1alpha1.Generator) []Reach {
	var reaches []Reach
	for _, generator := range generators {
		if git := generator.Git; git != nil {
			reaches = append(reaches, Reach{
				Repository:  repositoryUnlessTemplated(git.RepoURL),
				Directories: withWildcards(git.Directories),
				Files:       withWildcards(git.Files),
			})
		}
		if generator.Matrix != nil {
			reaches = append(reaches, reachesOfGenerators(generator.Matrix.Generators)...)
		}
		if generator.Merge != nil {
			reaches = append(reaches, reachesOfGenerators(generator.Merge.Generators)...)
		}
	}
	return reaches
}

// reachesOfTemplate takes a path such as apps/{{.name}} to mean apps/*.
func reachesOfTemplate(template *v1alpha1.ApplicationSpec) []Reach {
	var reaches []Reach
	for _, source := range template.AllSources() {
		source.Path = templateActions.ReplaceAllString(source.Path, "*")
		pattern, hasFolder := folderOf(source)
		// A path that is all template could be anywhere.
		saysWhere := strings.Trim(pattern, "*/.") != ""
		if hasFolder && saysWhere {
			reaches = append(reaches, Reach{
				Repository:  repositoryUnlessTemplated(source.RepoURL),
				Directories: []v1alpha1.GitPathPattern{{Path: pattern}},
			})
		}
	}
	return reaches
}

// reachesOfSource gives nothing for a scan of an organisation, which would stand for every folder of every repository.
func reachesOfSource(spec *flotilla.AppsSourceSpec) []Reach {
	root := path.Join(".", strings.TrimSpace(spec.Path))
	if spec.RepoURL == "" || !fs.ValidPath(root) {
		return nil
	}
	return []Reach{{Repository: repositoryDigest(spec.RepoURL), Root: root}}
}

func repositoryUnlessTemplated(url string) string {
	if templateActions.MatchString(url) {
		return ""
	}
	return repositoryDigest(url)
}

// withWildcards drops an exclusion with a template, since a wildcard would exclude too much.
// It also drops a pattern that matches nothing, and whose error would hold every deletion.
func withWildcards(patterns []v1alpha1.GitPathPattern) []v1alpha1.GitPathPattern {
	var widened []v1alpha1.GitPathPattern
	for _, pattern := range patterns {
		if pattern.Exclude && templateActions.MatchString(pattern.Path) {
			continue
		}
		pattern.Path = templateActions.ReplaceAllString(pattern.Path, "*")
		leavesRepository := !fs.ValidPath(path.Join(".", pattern.Path))
		if !leavesRepository {
			widened = append(widened, pattern)
		}
	}
	return widened
}

// encoded tells two reaches apart, and gives the room that one takes.
func (r Reach) encoded() string {
	text, _ := json.Marshal(r) // Strings and booleans always encode.
	return string(text)
}

func uniqueReaches(reaches []Reach) []Reach {
	seen := sets.New[string]()
	var unique []Reach
	for _, reach := range reaches {
		encoded := reach.encoded()
		if !seen.Has(encoded) {
			seen.Insert(encoded)
			unique = append(unique, reach)
		}
	}
	return unique
}
