package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
)

// files is what a preview was given in place of a cluster.
type files struct {
	sets       []v1alpha1.ApplicationSet
	apps       []v1alpha1.Application
	projects   []v1alpha1.AppProject
	configMaps []corev1.ConfigMap
	secrets    []corev1.Secret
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

// ProjectNames implements tenancy.Projects.
func (f *files) ProjectNames() (names []string) {
	for i := range f.projects {
		names = append(names, f.projects[i].Name)
	}
	return names
}

func (p *preview) readFile(name string) error {
	in := p.command.InOrStdin()
	if name != "-" {
		file, err := os.Open(name) //nolint:gosec // The user named it.
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(io.LimitReader(in, p.fetch.FileBytes+1))
	if err != nil {
		return err
	}
	if int64(len(text)) > p.fetch.FileBytes {
		return fmt.Errorf("%s exceeds the size limit of %s: split it, or raise --max-file-size", name, formatSize(p.fetch.FileBytes))
	}
	objects, err := tool.ParseObjects(name, text)
	for _, object := range objects {
		p.readObject(object)
	}
	return err
}

func (p *preview) readObject(object tool.Object) {
	var header struct {
		metav1.TypeMeta
		Metadata struct{ Name any }
	}
	_ = json.Unmarshal(object.JSON, &header) // The whole object is checked below.
	var unknown []error
	var err error
	switch group, _, _ := strings.Cut(header.APIVersion, "/"); group + " " + header.Kind {
	case v1alpha1.Group + " " + v1alpha1.KindApplicationSet:
		unknown, err = appendDecoded(&p.files.sets, object.JSON)
	case v1alpha1.Group + " " + v1alpha1.KindApplication:
		unknown, err = appendDecoded(&p.files.apps, object.JSON)
	case v1alpha1.Group + " " + v1alpha1.KindAppProject:
		unknown, err = appendDecoded(&p.files.projects, object.JSON)
	case "v1 ConfigMap":
		unknown, err = appendDecoded(&p.files.configMaps, object.JSON)
	case "v1 Secret":
		unknown, err = appendDecoded(&p.files.secrets, object.JSON)
	case "flotilla.dev AppsSource":
		err = errors.New("this kind is not supported yet: use an ApplicationSet")
	}
	subject := fmt.Sprintf("%s: %s %v", object.File, header.Kind, cmp.Or(header.Metadata.Name, any("with no name")))
	for _, problem := range unknown {
		p.warn(subject, problem.Error()+", which is ignored")
	}
	if err != nil {
		p.fail(subject, err)
	}
}

func appendDecoded[T any](list *[]T, data []byte) (unknownFields []error, err error) {
	var value T
	if unknownFields, err = kjson.UnmarshalStrict(data, &value, kjson.DisallowUnknownFields); err == nil {
		*list = append(*list, value)
	}
	return unknownFields, err
}
