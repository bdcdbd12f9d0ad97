// Package evidence reads what a repository says about its own deployment: which folders
// its Applications, ApplicationSets and Flux Kustomizations deploy, and how. It reads
// nothing but the files that it is given, and asks no cluster and no service.
package evidence

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Deployment is one statement that a folder is deployed.
type Deployment struct {
	// File holds the object that says so. Kind and Name are that object's, or for a set those of its child.
	File, Kind, Name string
	// Source has a clean Path, and value files that are relative to it.
	Source      argo.ApplicationSource
	Destination argo.ApplicationDestination

	SyncOptions       []string
	IgnoreDifferences []argo.ResourceIgnoreDifferences
	// Wave orders an Application among those beside it, and DependsOn names Flux Kustomizations.
	Wave      int
	DependsOn []string

	// Doubt says why the statement cannot be taken at its word, if it cannot.
	Doubt string
}

// IsFlux is true of a Flux Kustomization.
func (d *Deployment) IsFlux() bool { return d.Kind == kindKustomization }

// String names the object and its file.
func (d *Deployment) String() string { return fmt.Sprintf("%s %s in %s", d.Kind, d.Name, d.File) }

// Gap is evidence that could not be read.
type Gap struct {
	File  string
	Cause error
	// Patterns match the folders that it might deploy.
	Patterns []string
}

// Findings is what some objects say.
type Findings struct {
	Deployments []Deployment
	Gaps        []Gap
	// Applications counts the Applications and the children of sets, whatever they deploy. Kustomizations counts Flux's.
	Applications, Kustomizations int
}

// Reader reads the evidence of one repository.
type Reader struct {
	URL string
	// Files is what the git generators of its sets read.
	Files fs.FS
	// Substitutes becomes true once a Flux Kustomization is seen to replace variables.
	Substitutes bool
	// Lookalike describes an Application that would be evidence but for its repoURL, as in a fork. It is empty if there is none.
	Lookalike string

	// fluxSources holds the URLs of Flux's GitRepositories, by name.
	fluxSources map[string][]string
}

func (r *Reader) isThisRepository(url string) bool {
	return settings.RepositoryName(url) == settings.RepositoryName(r.URL)
}

// ReadFile adds what a file of manifests says.
func (r *Reader) ReadFile(file string, content []byte, into *Findings) {
	for object, err := range document.Each(file, content) {
		if err != nil {
			into.AddGap(file, content, err)
			return
		}
		r.ReadObject(file, object, into)
	}
}

// ReadObject adds what one object says. Most kinds say nothing.
func (r *Reader) ReadObject(file string, object []byte, into *Findings) {
	var header struct {
		metav1.TypeMeta
		Items []json.RawMessage
	}
	_ = json.Unmarshal(object, &header) // What does not fit is no manifest.

	var err error
	group, _, _ := strings.Cut(header.APIVersion, "/")
	switch {
	case header.Kind == "":
		r.readValues(file, object, into)
	case strings.HasSuffix(header.Kind, "List"):
		for _, item := range header.Items {
			r.ReadObject(file, item, into)
		}
	case group == argo.Group && header.Kind == argo.KindApplication:
		err = r.readApplication(file, object, into)
	case group == argo.Group && header.Kind == argo.KindApplicationSet:
		err = r.readSet(file, object, into)
	case group == fluxKustomizeGroup && header.Kind == kindKustomization:
		err = r.readKustomization(file, object, into)
	}
	if err != nil {
		into.AddGap(file, object, fmt.Errorf("%s: %w", header.Kind, err))
	}
}

var pathField = regexp.MustCompile(`\bpath"?: *["']?([^\s"',]+)`)

// AddGap notes a text that could not be read. It might deploy any path that it mentions, or any at all if it mentions none.
func (f *Findings) AddGap(file string, content []byte, cause error) {
	text, _ := document.Text(content)
	var paths []string
	for _, found := range pathField.FindAllSubmatch(text, -1) {
		paths = append(paths, strings.TrimRight(string(found[1]), "}]"))
	}
	f.Gaps = append(f.Gaps, Gap{File: file, Cause: cause, Patterns: patternsFor(paths)})
}

// patternsFor cuts each path off where a template or a variable begins.
func patternsFor(paths []string) []string {
	var patterns []string
	for _, name := range paths {
		if start := strings.IndexAny(name, "{$<"); start >= 0 {
			name = name[:start] + "*"
		}
		// A path that is all template mostly comes from a generator's pattern, which is among the others.
		name = cleanPath(name)
		if name == "*" {
			continue
		}
		// Readable evidence would also have a bearing on the folders beside the one that it names.
		if above := path.Dir(name); above != "." {
			name = above + "/*"
		}
		patterns = append(patterns, name)
	}
	if len(patterns) == 0 {
		return []string{"**"}
	}
	return patterns
}

func cleanPath(name string) string { return path.Join(".", strings.TrimSpace(name)) }

// isUnfilled is true of a value that some other tool is still to fill in.
func isUnfilled(value string) bool { return strings.ContainsAny(value, "{$<") }
