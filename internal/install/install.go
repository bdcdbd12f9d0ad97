// Package install fits the manifests in config/ to one installation.
package install

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/flotilla-cd/flotilla/config"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
)

// Options are what differs between installations.
type Options struct {
	Namespace, Image      string
	ApplicationNamespaces []string
	SkipArgoCRDs          bool
}

// Objects is in the order in which they can be applied. The namespace is not among them, so that deleting them spares its Secrets.
func Objects(options Options) (objects []*unstructured.Unstructured, err error) {
	if problems := validation.IsDNS1123Label(options.Namespace); len(problems) > 0 {
		return nil, fmt.Errorf("--namespace is %q: %s", options.Namespace, problems[0])
	}
	args := "args: [controller,"
	if len(options.ApplicationNamespaces) > 0 {
		args += " " + strconv.Quote("--application-namespaces="+strings.Join(options.ApplicationNamespaces, ",")) + ","
	}
	fit := strings.NewReplacer("namespace: argocd", "namespace: "+strconv.Quote(options.Namespace), "name: flotilla-argocd", "name: flotilla-"+options.Namespace,
		"image: flotilla", "image: "+strconv.Quote(options.Image), "args: [controller,", args)
	crds := "crd/*"
	if options.SkipArgoCRDs {
		crds = "crd/flotilla*"
	}
	for _, pattern := range []string{crds, "rbac/*", "controller/*"} {
		names, _ := fs.Glob(config.Manifests, pattern) // The pattern is valid.
		for _, name := range names {
			text, _ := config.Manifests.ReadFile(name) // It was just listed.
			parsed, err := tool.ParseObjects(name, []byte(fit.Replace(string(text))))
			for i := 0; i < len(parsed) && err == nil; i++ {
				objects = append(objects, &unstructured.Unstructured{})
				err = objects[len(objects)-1].UnmarshalJSON(parsed[i].JSON)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return objects, nil
}
