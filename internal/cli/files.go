package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
)

// standardInput is the file name that stands for it.
const standardInput = "-"

// files is what a preview was given in place of a cluster.
type files struct {
	sets       []v1alpha1.ApplicationSet
	sources    []flotilla.AppsSource
	apps       []v1alpha1.Application
	projects   []v1alpha1.AppProject
	configMaps []corev1.ConfigMap
	secrets    []corev1.Secret
	// others are the JSON of all other objects, any of which a clusterDecisionResource may read.
	others [][]byte
}

// Project implements tenancy.Projects.
func (f *files) Project(name string) (*v1alpha1.AppProject, bool) {
	for i := range f.projects {
		if f.projects[i].Name == name {
			return &f.projects[i], true
		}
	}
	return nil, false
}

// addProject takes one that an app deploys or a source makes. It goes first, so that it replaces one of its name in the files.
func (f *files) addProject(project *v1alpha1.AppProject) {
	f.projects = append([]v1alpha1.AppProject{*project}, f.projects...)
}

// ProjectNames implements tenancy.Projects.
func (f *files) ProjectNames() []string {
	var names []string
	for i := range f.projects {
		names = append(names, f.projects[i].Name)
	}
	return names
}

// Secret implements scm.Objects. The files stand for every namespace.
func (f *files) Secret(_ context.Context, _, name string) (*corev1.Secret, error) {
	for i := range f.secrets {
		if f.secrets[i].Name == name {
			return &f.secrets[i], nil
		}
	}
	return nil, fmt.Errorf("the Secret %s is not in the files: add it", name)
}

// ConfigMap implements scm.Objects.
func (f *files) ConfigMap(_ context.Context, _, name string) (map[string]string, error) {
	for i := range f.configMaps {
		if f.configMaps[i].Name == name {
			return f.configMaps[i].Data, nil
		}
	}
	return nil, fmt.Errorf("the ConfigMap %s is not in the files: add it", name)
}

// List implements scm.Objects. With no cluster to ask, it guesses the plural of each kind.
func (f *files) List(
	_ context.Context, resource schema.GroupVersionResource, _ string, options metav1.ListOptions,
) ([]unstructured.Unstructured, error) {
	byLabel, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	byName, err := fields.ParseSelector(options.FieldSelector)
	if err != nil {
		return nil, err
	}

	var found []unstructured.Unstructured
	for _, data := range f.others {
		var object unstructured.Unstructured
		if object.UnmarshalJSON(data) != nil {
			continue
		}
		plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		isSelected := byLabel.Matches(labels.Set(object.GetLabels())) && byName.Matches(fields.Set{metav1.ObjectNameField: object.GetName()})
		if plural == resource && isSelected {
			found = append(found, object)
		}
	}
	return found, nil
}

// roots lists all that deploys something.
func (f *files) roots() []metav1.Object {
	var objects []metav1.Object
	for i := range f.apps {
		objects = append(objects, &f.apps[i])
	}
	for i := range f.sets {
		objects = append(objects, &f.sets[i])
	}
	for i := range f.sources {
		objects = append(objects, &f.sources[i])
	}
	return objects
}

func (p *preview) readFile(name string) error {
	text, err := p.readText(name)
	if err != nil {
		return err
	}
	return p.parse(name, text)
}

func (p *preview) readText(name string) ([]byte, error) {
	in := p.command.InOrStdin()
	if name != standardInput {
		file, err := os.Open(name) //nolint:gosec // The user named it.
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(io.LimitReader(in, p.fetch.FileBytes+1))
	if int64(len(text)) > p.fetch.FileBytes {
		return nil, fmt.Errorf("%s exceeds the size limit of %s: split it, or raise --max-file-size", name, formatSize(p.fetch.FileBytes))
	}
	return text, err
}

func (p *preview) parse(name string, text []byte) error {
	objects, err := tool.ParseObjects(name, text)
	for _, object := range objects {
		p.readObject(object)
	}
	return err
}

func (p *preview) readObject(object tool.Object) {
	var header struct {
		metav1.TypeMeta
		// The name may be of any type, because an object that is malformed must still be named in its error.
		Metadata struct{ Name any }
	}
	_ = json.Unmarshal(object.JSON, &header) // The whole object is checked below.
	name := cmp.Or(header.Metadata.Name, any("with no name"))
	subject := fmt.Sprintf("%s: %s %v", object.File, header.Kind, name)

	unknownFields, err := p.files.add(header.TypeMeta, object.JSON)
	for _, problem := range unknownFields {
		p.warn(subject, problem.Error()+", which is ignored")
	}
	if err != nil {
		p.fail(subject, err)
	}
}

// add decodes the kinds that a preview knows, and keeps any other as it is.
func (f *files) add(kind metav1.TypeMeta, data []byte) (unknownFields []error, err error) {
	// The core group has no name, so its version stands for it.
	group, _, _ := strings.Cut(kind.APIVersion, "/")
	switch group + " " + kind.Kind {
	case v1alpha1.Group + " " + v1alpha1.KindApplicationSet:
		return appendDecoded(&f.sets, data)
	case v1alpha1.Group + " " + v1alpha1.KindApplication:
		return appendDecoded(&f.apps, data)
	case v1alpha1.Group + " " + v1alpha1.KindAppProject:
		return appendDecoded(&f.projects, data)
	case flotilla.Group + " " + flotilla.KindAppsSource:
		return appendDecoded(&f.sources, data)
	case "v1 ConfigMap":
		return appendDecoded(&f.configMaps, data)
	case "v1 Secret":
		return appendDecoded(&f.secrets, data)
	}
	f.others = append(f.others, data)
	return nil, nil
}

func appendDecoded[T any](list *[]T, data []byte) (unknownFields []error, err error) {
	var value T
	unknownFields, err = kjson.UnmarshalStrict(data, &value, kjson.DisallowUnknownFields)
	if err != nil {
		return unknownFields, err
	}
	*list = append(*list, value)
	return unknownFields, nil
}
