package discovery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/document"
)

// A shape is all that discovery learns from a file. A commit that changes none needs no new discovery.

// fileShape is that of a YAML or JSON file.
type fileShape struct {
	manifest bool
	// foreign says that rendering must leave it out: it is some tool's configuration.
	foreign bool
}

// toolGroups are the API groups of files that look like manifests, and are for some tool rather than a cluster.
var toolGroups = []string{"backstage.io", "scaffolder.backstage.io", "skaffold", "kind.x-k8s.io", "kind.sigs.k8s.io"}

func mentionsObject(text []byte) bool {
	return bytes.Contains(text, []byte("apiVersion")) && bytes.Contains(text, []byte("kind"))
}

func shapeOfFile(name string, data []byte) fileShape {
	text, _ := document.Text(data)
	if !mentionsObject(text) {
		return fileShape{foreign: path.Ext(name) == ".json"}
	}

	var shape fileShape
	for object, err := range document.Each(name, data) {
		// A manifest with a typo is still one: its app must fail, and not vanish.
		if err != nil {
			return fileShape{manifest: true}
		}

		var header struct {
			metav1.TypeMeta
			Metadata struct{ Name any }
			Items    []json.RawMessage
		}
		_ = json.Unmarshal(object, &header) // What does not fit is no manifest.

		group, _, _ := strings.Cut(header.APIVersion, "/")
		if slices.Contains(toolGroups, group) || strings.HasSuffix(group, ".config.k8s.io") {
			shape.foreign = true
			continue
		}
		if header.APIVersion != "" && header.Kind != "" && (header.Metadata.Name != nil || len(header.Items) > 0) {
			return fileShape{manifest: true}
		}
	}
	return shape
}

type chartShape struct {
	library bool
	// uses are the paths of its local dependencies.
	uses []string
}

func shapeOfChart(name string, data []byte) chartShape {
	var chart struct {
		Type         string
		Dependencies []struct{ Repository string }
	}
	decodeLoosely(name, data, &chart)

	shape := chartShape{library: chart.Type == "library"}
	for _, dependency := range chart.Dependencies {
		if local, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
			shape.uses = append(shape.uses, local)
		}
	}
	return shape
}

type kustomizationShape struct {
	component, broken bool
	// rewritesApps is true if it may change the Applications or Flux Kustomizations among its objects.
	rewritesApps bool
	// affixes are its prefix and its suffix for names.
	namespace, affixes string
	// resources are the paths that give it objects, and uses all that it names.
	resources, uses []string
}

// listedPath finds what look like paths in a kustomization that does not parse.
var listedPath = regexp.MustCompile(`[\w./-]*\.\./[\w./-]*|- +[\w./-]+`)

func shapeOfKustomization(name string, data []byte) kustomizationShape {
	var k struct {
		Kind, Namespace                string
		NamePrefix, NameSuffix         string
		Replacements, Vars             []json.RawMessage
		Resources, Bases, Components   []string
		Generators, Transformers, CRDs []string
		PatchesStrategicMerge          []string
		Patches                        []struct{ Path string }
		HelmGlobals                    struct{ ChartHome string }
		HelmCharts                     []struct{ Name string }
	}
	if !decodeLoosely(name, data, &k) {
		// Its bases must not turn into apps while it is broken.
		text, _ := document.Text(data)
		for _, found := range listedPath.FindAllString(string(text), -1) {
			k.Resources = append(k.Resources, strings.TrimLeft(found, "- "))
		}
		return kustomizationShape{broken: true, component: bytes.Contains(text, []byte("kind: Component")), uses: k.Resources}
	}

	shape := kustomizationShape{
		component:    k.Kind == "Component",
		namespace:    k.Namespace,
		affixes:      k.NamePrefix + k.NameSuffix,
		rewritesApps: k.NamePrefix+k.NameSuffix != "" || len(k.Replacements)+len(k.Vars) > 0 || targetsApps(data),
		resources:    slices.Concat(k.Resources, k.Bases, k.Components),
	}
	shape.uses = slices.Concat(shape.resources, k.Generators, k.Transformers, k.CRDs, k.PatchesStrategicMerge)
	for _, patch := range k.Patches {
		if patch.Path != "" {
			shape.uses = append(shape.uses, patch.Path)
		}
	}
	for _, chart := range k.HelmCharts {
		shape.uses = append(shape.uses, path.Join(cmp.Or(k.HelmGlobals.ChartHome, "charts"), chart.Name))
	}
	return shape
}

var appKind = kindPattern("Application|ApplicationSet")

// targetsApps reports whether a kustomization mentions those kinds, as a patch for them does.
func targetsApps(data []byte) bool {
	return bytes.Contains(data, []byte("toolkit.fluxcd.io")) || (bytes.Contains(data, []byte("Application")) && appKind.Match(data))
}

// decodeLoosely reports whether it succeeded. It leaves it to the render to say what is wrong with a file.
func decodeLoosely(name string, data []byte, into any) bool {
	object, err := document.First(name, data)
	if err != nil {
		return false
	}
	if object == nil {
		return true
	}
	return json.Unmarshal(object, into) == nil
}
