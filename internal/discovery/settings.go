package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	yaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

// appSettings is what .argocd-app, and a source's defaults, may say.
type appSettings struct {
	Name              string                           `json:"name"`
	Project           string                           `json:"project"`
	Revision          string                           `json:"revision"`
	Ignore            bool                             `json:"ignore"`
	DependsOn         []string                         `json:"dependsOn"`
	Labels            map[string]string                `json:"labels"`
	Annotations       map[string]string                `json:"annotations"`
	Destination       argo.ApplicationDestination      `json:"destination"`
	SyncPolicy        *argo.SyncPolicy                 `json:"syncPolicy"`
	IgnoreDifferences []argo.ResourceIgnoreDifferences `json:"ignoreDifferences"`
	Helm              *argo.ApplicationSourceHelm      `json:"helm"`
	Kustomize         *argo.ApplicationSourceKustomize `json:"kustomize"`
	Directory         *argo.ApplicationSourceDirectory `json:"directory"`
	Environments      map[string]appSettings           `json:"environments"`
}

const builtInSettings = `{"syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": ["CreateNamespace=true"]}}`

// layer is one source of settings. It is kept as JSON too, which alone tells false from unset.
type layer struct {
	appSettings
	// at names it in a message, and text is a file's content.
	at   string
	text []byte
	json []byte
	// keys lead to it, in a file's section for an environment.
	keys          []string
	ofEnvironment bool
	err           error
}

func (l *layer) isFile() bool { return l.text != nil }

func specLayer(at string, raw *runtime.RawExtension) (*layer, error) {
	l := &layer{at: at, json: []byte("{}")}
	if raw != nil {
		l.json = raw.Raw
	}
	if err := l.decode(); err != nil || l.Name == "" {
		return l, err
	}
	return l, l.errorAt("name", "name is for one folder's "+settingsFile+": use spec.namePrefix")
}

func fileLayer(files fs.FS, name string) *layer {
	l := &layer{at: name}
	data, err := fs.ReadFile(files, name)
	if l.text = append([]byte{}, data...); err == nil {
		l.json, err = document.First(name, data)
	}
	if l.json == nil {
		l.json = []byte("{}")
	}
	if l.err = err; err == nil {
		l.err = l.decode()
	}
	return l
}

func (l *layer) decode() error {
	unknown, err := kjson.UnmarshalStrict(l.json, &l.appSettings, kjson.DisallowUnknownFields)
	if mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); isMistyped {
		return l.errorAt(mistyped.Field, fmt.Sprintf("%s cannot be of type %s: correct it, perhaps with quotes", cmp.Or(mistyped.Field, "the content"), mistyped.Value))
	} else if err != nil {
		return l.errorAt("", err.Error())
	}
	if len(unknown) > 0 {
		field, _ := errors.AsType[kjson.FieldError](unknown[0])
		return l.errorAt(field.FieldPath(), fmt.Sprintf("the key %s is unknown: correct its spelling or its indentation", field.FieldPath()))
	}
	return nil
}

// section gives the layer's settings for one environment, or nil.
func (l *layer) section(name string) *layer {
	settings, found := l.Environments[name]
	if !found {
		return nil
	}
	var raw struct{ Environments map[string]json.RawMessage }
	_ = json.Unmarshal(l.json, &raw) // It was decoded before.
	if string(raw.Environments[name]) == "null" {
		return nil
	}
	return &layer{appSettings: settings, at: l.at, text: l.text, json: raw.Environments[name], keys: []string{"environments", name}}
}

func (l *layer) names(environment string) bool {
	return cmp.Or(l.Name, l.Environments[environment].Name) != ""
}

var fieldStep = regexp.MustCompile(`[^.\[\]]+`)

func (l *layer) errorAt(field, problem string) error {
	text, _ := document.Text(l.text)
	var root yaml.Node
	if yaml.Unmarshal(text, &root) != nil || len(root.Content) == 0 {
		return fmt.Errorf("%s: %s", l.at, problem)
	}
	return fmt.Errorf("%s: line %d: %s", l.at, lineOf(root.Content[0], slices.Concat(l.keys, fieldStep.FindAllString(field, -1))), problem)
}

// lineOf finds a field, or else the nearest one above it.
func lineOf(node *yaml.Node, steps []string) int {
	line := node.Line
	for _, step := range steps {
		if i, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && i >= 0 && i < len(node.Content) {
			node, line = node.Content[i], node.Content[i].Line
		}
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				node, line = node.Content[i+1], node.Content[i].Line
				break
			}
		}
	}
	return line
}

// layers lists those that apply to a folder, in the order in which they merge.
func (s *sweep) layers(d *folder) (all []*layer) {
	var files []*layer
	for above := d; above != nil; above = above.parent {
		if above.settings != nil {
			files = append(files, above.settings)
		}
	}
	slices.Reverse(files)
	for _, l := range slices.Concat(s.env.defaults, files) {
		if all = append(all, l); l.section(s.env.Name) != nil {
			all = append(all, l.section(s.env.Name))
		}
	}
	return all
}

// merge lays the layers over each other. It gives the last that chose a project, if any did.
func merge(layers []*layer) (settings appSettings, chooser *layer, err error) {
	merged := []byte(builtInSettings)
	var cluster argo.ApplicationDestination
	var fixedBy *layer
	for _, l := range layers {
		if err := cmp.Or(l.err, l.checkAnnotations()); err != nil {
			return settings, nil, err
		}
		if named := (argo.ApplicationDestination{Name: l.Destination.Name, Server: l.Destination.Server}); named != (argo.ApplicationDestination{}) {
			if fixedBy != nil && l.isFile() && named != cluster {
				return settings, nil, l.errorAt("destination", "the cluster is set by "+fixedBy.at+", and no file can change it: remove it here")
			}
			if cluster = named; l.ofEnvironment {
				fixedBy = l
			}
		}
		if l.Project != "" {
			chooser = l
		}
		if string(l.json) != "{}" {
			if merged, err = jsonpatch.MergePatch(merged, l.json); err != nil {
				return settings, nil, l.errorAt("", err.Error())
			}
		}
	}
	err = json.Unmarshal(merged, &settings)
	settings.Destination.Name, settings.Destination.Server = cluster.Name, cluster.Server
	return settings, chooser, err
}

func (l *layer) checkAnnotations() error {
	if key := reserved(l.Annotations); key != "" && l.isFile() {
		return l.errorAt("annotations", "a file cannot set the annotation "+key+": remove it")
	}
	return nil
}

// reserved gives the first of Flotilla's own annotations, if there is one.
func reserved(annotations map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(key, "flotilla.dev/") {
			return key
		}
	}
	return ""
}
