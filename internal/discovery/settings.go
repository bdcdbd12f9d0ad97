package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"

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

// layer is one source of settings. It is kept as JSON too, which alone tells false from unset.
type layer struct {
	appSettings
	// origin names it in a message.
	origin string
	// text is a file's content, and nil for a layer of the spec.
	text []byte
	json []byte
	// keys lead to it, in a file's section for an environment.
	keys []string
	// ofEnvironment says that it is the defaults of one environment in the spec.
	ofEnvironment bool
	// err says why a file cannot be used.
	err error
}

func (l *layer) isFile() bool { return l.text != nil }

func (l *layer) setsCluster() bool { return l.Destination.Name != "" || l.Destination.Server != "" }

func specLayer(origin string, raw *runtime.RawExtension) (*layer, error) {
	l := &layer{origin: origin, json: []byte("{}")}
	if raw != nil {
		l.json = raw.Raw
	}
	if err := l.decode(); err != nil {
		return nil, err
	}
	if l.Name != "" {
		return nil, l.errorAt("name", "name is for one folder's "+settingsFile+": use spec.namePrefix")
	}
	return l, nil
}

// fileLayer keeps its error in the layer, since that fails only the apps beneath the file.
func fileLayer(files fs.FS, name string) *layer {
	l := &layer{origin: name, text: []byte{}, json: []byte("{}")}
	l.err = l.readFile(files, name)
	return l
}

func (l *layer) readFile(files fs.FS, name string) error {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return err
	}
	l.text = append(l.text, data...)

	content, err := document.First(name, data)
	if err != nil {
		return err
	}
	if content != nil {
		l.json = content
	}
	return l.decode()
}

func (l *layer) decode() error {
	unknown, err := kjson.UnmarshalStrict(l.json, &l.appSettings, kjson.DisallowUnknownFields)
	if mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); isMistyped {
		what := cmp.Or(mistyped.Field, "the content")
		return l.errorAt(mistyped.Field, fmt.Sprintf("%s cannot be of type %s: correct it, perhaps with quotes", what, mistyped.Value))
	}
	if err != nil {
		return l.errorAt("", err.Error())
	}

	if len(unknown) > 0 {
		field, _ := errors.AsType[kjson.FieldError](unknown[0])
		key := field.FieldPath()
		return l.errorAt(key, fmt.Sprintf("the key %s is unknown: correct its spelling or its indentation", key))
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
	return &layer{
		appSettings: settings,
		origin:      l.origin,
		text:        l.text,
		json:        raw.Environments[name],
		keys:        []string{"environments", name},
	}
}

func (l *layer) setsName(environment string) bool {
	return cmp.Or(l.Name, l.Environments[environment].Name) != ""
}

var fieldStep = regexp.MustCompile(`[^.\[\]]+`)

// errorAt gives an error with the line of a field, such as a.b[0], if the layer is a file.
func (l *layer) errorAt(field, problem string) error {
	text, _ := document.Text(l.text)
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil || len(root.Content) == 0 {
		return fmt.Errorf("%s: %s", l.origin, problem)
	}
	steps := slices.Concat(l.keys, fieldStep.FindAllString(field, -1))
	return fmt.Errorf("%s: line %d: %s", l.origin, lineOf(root.Content[0], steps), problem)
}

// lineOf finds a field, or else the nearest one above it.
func lineOf(node *yaml.Node, steps []string) int {
	line := node.Line
	for _, step := range steps {
		index, err := strconv.Atoi(step)
		if err == nil && node.Kind == yaml.SequenceNode && index >= 0 && index < len(node.Content) {
			node = node.Content[index]
			line = node.Line
		}
		// A mapping's content is its keys and values in turn.
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == step {
				line = node.Content[i].Line
				node = node.Content[i+1]
				break
			}
		}
	}
	return line
}
