// Package install fits the manifests in config/ to one installation.
package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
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
	// Server adds the shared dashboard. ServerArgs, if set, are its arguments instead of the default ones.
	Server     bool
	ServerArgs []string
	// Args, if set, are the controller's arguments instead of the default ones. ApplicationNamespaces is added to them.
	Args []string
	// Replicas is at least one.
	Replicas int32
}

// Objects is in the order in which they can be applied. The namespace is not among them, so that deleting them spares its Secrets.
func Objects(options Options) ([]*unstructured.Unstructured, error) {
	if problems := validation.IsDNS1123Label(options.Namespace); len(problems) > 0 {
		return nil, fmt.Errorf("--namespace is %q: %s", options.Namespace, problems[0])
	}
	if options.Replicas > 1 && len(options.Args) > 0 && !slices.ContainsFunc(options.Args, sharesClusters) {
		return nil, errors.New("the controller's arguments lack --leader-elect, so its replicas would each deploy every app: add it to the Deployment")
	}
	crds := "crd/*"
	if options.SkipArgoCRDs {
		crds = "crd/flotilla*"
	}

	replacer := options.replacer()
	var objects []*unstructured.Unstructured
	for _, pattern := range []string{crds, "rbac/*", "controller/*"} {
		names, _ := fs.Glob(config.Manifests, pattern) // The pattern is valid.
		for _, name := range names {
			inFile, err := readManifest(name, replacer)
			if err != nil {
				return nil, err
			}
			objects = append(objects, inFile...)
		}
	}
	if !options.Server {
		return objects, nil
	}
	server, err := serverObjects(options)
	return append(objects, server...), err
}

func sharesClusters(arg string) bool { return arg == "--leader-elect" || arg == "--leader-elect=true" }

// replacer swaps the defaults in the manifests' text for the options.
func (o Options) replacer() *strings.Replacer {
	const defaultArgs = "args: [controller, --leader-elect, --namespace=$(POD_NAMESPACE)]"
	args := slices.Clone(o.Args)
	if len(args) == 0 {
		args = []string{"controller", "--leader-elect", "--namespace=$(POD_NAMESPACE)"}
	}
	if len(o.ApplicationNamespaces) > 0 {
		args = slices.Insert(args, 1, namespacesFlag+"="+strings.Join(o.ApplicationNamespaces, ","))
	}
	encoded, _ := json.Marshal(args) // Strings always encode.
	return strings.NewReplacer(
		defaultServerArgs, o.serverArgsLine(),
		"namespace: argocd", "namespace: "+strconv.Quote(o.Namespace),
		"name: flotilla-argocd", "name: flotilla-"+o.Namespace,
		"image: flotilla", "image: "+strconv.Quote(o.Image),
		"replicas: 1", "replicas: "+strconv.Itoa(int(max(o.Replicas, 1))),
		defaultArgs, "args: "+string(encoded),
	)
}

func readManifest(name string, replacer *strings.Replacer) ([]*unstructured.Unstructured, error) {
	text, err := config.Manifests.ReadFile(name)
	if err != nil {
		return nil, err
	}
	parsed, err := tool.ParseObjects(name, []byte(replacer.Replace(string(text))))
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, found := range parsed {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(found.JSON); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}
