package desired

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Scope reports whether a kind is namespaced, if the kind is known.
type Scope func(schema.GroupKind) (namespaced, known bool)

// identified is a rendered object with the identity that it will have in the cluster.
type identified struct {
	manifests.Object
	key          resource.Key
	version      string
	generateName string
	// definition is set for a CRD.
	definition *Definition
}

// Definition is the kind that a CRD adds.
type Definition struct {
	Kind       schema.GroupKind
	Namespaced bool
	Versions   []string
}

// Repeats describes each object that a later one of the same identity will replace.
func Repeats(rendered []manifests.Object, namespace string) ([]string, error) {
	unknown := func(schema.GroupKind) (bool, bool) { return false, false }
	all, err := identify(rendered, namespace, unknown)
	if err != nil {
		return nil, err
	}
	_, repeats, err := lastOfEach(all)
	return repeats, err
}

// identify gives each object the namespace that it will have. namespace is the app's destination.
func identify(rendered []manifests.Object, namespace string, scope Scope) ([]identified, error) {
	objects := make([]identified, len(rendered))
	defined := map[schema.GroupKind]bool{}
	for i, object := range rendered {
		found, err := readIdentity(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin(object), err)
		}
		objects[i] = found
		if found.definition != nil {
			defined[found.definition.Kind] = found.definition.Namespaced
		}
	}

	for i := range objects {
		key := &objects[i].key
		// The cluster's word comes first: a CRD must not pass a cluster-scoped kind off as namespaced.
		namespaced, known := scope(key.GroupKind())
		if !known {
			namespaced, known = defined[key.GroupKind()]
		}

		key.Namespace = cmp.Or(key.Namespace, namespace)
		if known && !namespaced {
			key.Namespace = ""
		}
		if namespaced && key.Namespace == "" {
			return nil, &SpecError{fmt.Errorf("%s in %s has no namespace: set its metadata.namespace, or spec.destination.namespace",
				*key, origin(objects[i].Object))}
		}
	}
	return objects, nil
}

func readIdentity(object manifests.Object) (identified, error) {
	var header struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Name         string `json:"name"`
			GenerateName string `json:"generateName"`
			Namespace    string `json:"namespace"`
		} `json:"metadata"`
		Spec json.RawMessage `json:"spec"`
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object.JSON, &header); err != nil {
		return identified{}, fmt.Errorf("names and namespaces must be strings, so quote those that look like numbers: %w", err)
	}
	version, err := schema.ParseGroupVersion(header.APIVersion)
	if err != nil {
		return identified{}, fmt.Errorf("%s %s: apiVersion: %w", header.Kind, header.Metadata.Name, err)
	}

	meta := header.Metadata
	result := identified{
		Object:       object,
		key:          resource.Key{Group: version.Group, Kind: header.Kind, Namespace: meta.Namespace, Name: meta.Name},
		version:      version.Version,
		generateName: meta.GenerateName,
	}
	if result.key.GroupKind() == resource.CRD {
		result.definition = readDefinition(header.Spec)
	}
	return result, nil
}

// readDefinition leaves a malformed CRD for the API server to explain.
func readDefinition(data []byte) *Definition {
	var spec struct {
		Group, Scope string
		Names        struct{ Kind string }
		Versions     []struct {
			Name   string
			Served bool
		}
	}
	if json.Unmarshal(data, &spec) != nil {
		return nil
	}

	kind := schema.GroupKind{Group: spec.Group, Kind: spec.Names.Kind}
	definition := &Definition{Kind: kind, Namespaced: spec.Scope != "Cluster"}
	for _, version := range spec.Versions {
		if version.Served {
			definition.Versions = append(definition.Versions, version.Name)
		}
	}
	return definition
}

// lastOfEach keeps the last of the objects that share an identity, and describes the others.
func lastOfEach(objects []identified) ([]identified, []string, error) {
	var kept []identified
	var repeats []string
	last := map[resource.Key]identified{}
	for _, object := range slices.Backward(objects) {
		winner, repeated := last[object.key]
		if !repeated || object.key.Name == "" {
			last[object.key] = object
			kept = append(kept, object)
			continue
		}

		// A copied Application whose name was not changed would silently replace the original.
		isApplication := object.key.GroupKind() == resource.Application
		if isApplication && object.Source == winner.Source && !bytes.Equal(object.JSON, winner.JSON) {
			return nil, nil, fmt.Errorf("%s is declared differently in %s and in %s: rename one of them",
				object.key, origin(object.Object), origin(winner.Object))
		}
		repeats = append(repeats, fmt.Sprintf("%s appears more than once: the one in %s replaces the one in %s",
			object.key, origin(winner.Object), origin(object.Object)))
	}
	slices.Reverse(kept)
	return kept, repeats, nil
}

func origin(object manifests.Object) string {
	return cmp.Or(object.File, fmt.Sprintf("source %d", object.Source+1))
}

// SpecError is a problem that an edit to the Application or its project mends.
type SpecError struct{ Err error }

func (e *SpecError) Error() string { return e.Err.Error() }
func (e *SpecError) Unwrap() error { return e.Err }
