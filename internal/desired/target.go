package desired

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/kubejson"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Target is what an Application wants in its cluster. It is immutable.
type Target struct {
	// Objects holds ordinary objects and hooks.
	Objects []*Object
	// Digest changes whenever the rendered output does, random fields aside.
	Digest string
	// Inputs is the digest of the render's inputs. It is set only if the output is random.
	Inputs string
	// Repeated, Excluded and Warnings describe what was dropped or looks mistaken.
	Repeated, Excluded, Warnings []string
	// Redactor knows the values of the target's Secrets, and those that were decrypted.
	Redactor *diff.Redactor
	// HasDecrypted is true if any object may hold a decrypted value.
	HasDecrypted bool
}

// Object is one object, ready to apply.
type Object struct {
	resource.Key
	resource.Directives
	Version string
	// File is where it came from.
	File string
	// GenerateName is set in place of Name for a hook that is named at each sync.
	GenerateName string
	// Namesakes counts the earlier hooks that have the same kind, namespace and GenerateName.
	Namesakes int
	Marker    resource.Marker
	// Digest is of the object as it is applied, and Unmarked of it without the marker, if that was asked for.
	Digest, Unmarked diff.Digest
	// Definition is set for a CRD.
	Definition *Definition
	// Random and Injected point at fields whose live values are kept: those
	// that differ between renders, and placeholders that a controller fills.
	Random, Injected []string
	SetsReplicas     bool
	// Scales is the workload that an autoscaler targets.
	Scales       *resource.Key
	Images, URLs []string
	// Projects are those that an Application, set, source or project puts itself under.
	Projects []string

	content []byte
}

// GroupVersionKind is the object's kind at the version that it is written in.
func (o *Object) GroupVersionKind() schema.GroupVersionKind {
	return o.GroupKind().WithVersion(o.Version)
}

// Content decodes a copy that the caller may change.
func (o *Object) Content() (*unstructured.Unstructured, error) { return decode(o.content) }

// Placement is where, and for whom, rendered objects are deployed.
type Placement struct {
	Instance, Namespace, Server string
	Config                      *settings.Config
	Scope                       Scope
	// ConfinedTo is the project that the app's descendants must stay within, if any.
	ConfinedTo string
	// Unmarked asks for the digests by which the objects of two apps are compared.
	Unmarked bool
}

// NewTarget gives rendered objects their namespaces and markers.
func NewTarget(rendered *manifests.Result, placement Placement) (*Target, error) {
	target, err := newTarget(rendered, placement)
	if rendered.Decrypted == nil {
		return target, err
	}
	if err != nil {
		return nil, &maskedError{message: rendered.Decrypted.Text(err.Error()), cause: err}
	}

	target.HasDecrypted = true
	target.Redactor = target.Redactor.With(rendered.Decrypted)
	// These go into the status, where they are no messages.
	for _, object := range target.Objects {
		for _, texts := range [][]string{object.Images, object.URLs} {
			for i := range texts {
				texts[i] = rendered.Decrypted.Text(texts[i])
			}
		}
	}
	return target, nil
}

// maskedError keeps the type of an error whose text may not be shown.
type maskedError struct {
	message string
	cause   error
}

func (e *maskedError) Error() string { return e.message }
func (e *maskedError) Unwrap() error { return e.cause }

func newTarget(rendered *manifests.Result, placement Placement) (*Target, error) {
	all, err := identify(rendered.Objects, placement.Namespace, placement.Scope)
	if err != nil {
		return nil, err
	}
	kept, repeated, err := lastOfEach(all)
	if err != nil {
		return nil, err
	}

	target := &Target{Repeated: repeated, Warnings: slices.Clone(rendered.Warnings)}
	for _, found := range kept {
		if placement.Config.Resources.Excludes(found.key.Group, found.key.Kind, placement.Server) {
			target.Excluded = append(target.Excluded, found.key.String())
			continue
		}
		if err := target.add(found, placement); err != nil {
			return nil, fmt.Errorf("%s in %s: %w", found.key, origin(found.Object), err)
		}
		if len(found.Volatile) > 0 {
			target.Inputs = rendered.Inputs
		}
	}

	// Random output differs at each render, so its inputs stand for it.
	target.Digest = target.Inputs
	if target.Digest == "" {
		target.Digest = outputDigest(kept, placement.ConfinedTo)
	}
	return target, nil
}

// outputDigest is stored in Applications, so its value must not change between releases.
func outputDigest(objects []identified, confinedTo string) string {
	hash := sha256.New()
	hash.Write([]byte(confinedTo))
	for _, object := range objects {
		hash.Write(object.JSON)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func (t *Target) add(found identified, placement Placement) error {
	content, err := decode(found.JSON)
	if err != nil {
		return err
	}
	if found.key.GroupKind() == resource.Secret {
		if t.Redactor == nil {
			t.Redactor = diff.NewRedactor()
		}
		t.Redactor.AddObject(content.Object)
	}

	diff.Normalize(content.Object)
	if err := checkMetadata(content); err != nil {
		return err
	}

	object := &Object{
		Key:        found.key,
		Directives: resource.ReadDirectives(content.GetAnnotations()),
		Version:    found.version,
		File:       origin(found.Object),
		Definition: found.definition,
	}
	if object.Name == "" {
		needsName := !object.Hook && !object.Skip
		if needsName && found.generateName == "" {
			return errors.New("it has no metadata.name: add one, or check its indentation")
		}
		if needsName {
			return fmt.Errorf("only a hook may use generateName %q: give it a metadata.name", found.generateName)
		}
		object.GenerateName = found.generateName
		object.Namesakes = t.countNamesakes(object)
	}
	for _, option := range object.Options.Unknown() {
		t.Warnings = append(t.Warnings, fmt.Sprintf("%s has the unknown sync option %q, which is ignored", object.Key, option))
	}
	for _, pointer := range found.Volatile {
		object.Random = append(object.Random, diff.NormalizePointer(object.Group, object.Kind, pointer))
	}

	content.SetNamespace(cmp.Or(content.GetNamespace(), object.Namespace))
	if placement.Unmarked {
		object.Unmarked = diff.Sum(content.Object)
	}
	if err := object.mark(content, placement); err != nil {
		return err
	}
	if placement.ConfinedTo != "" && tenancy.IsInherited(object.GroupKind()) {
		resource.Annotate(content, v1alpha1.AnnotationConfinedTo, placement.ConfinedTo)
	}

	object.inspect(content.Object)
	object.Digest = diff.Sum(content.Object)
	object.content, err = json.Marshal(content.Object)
	if err != nil {
		return err
	}
	t.Objects = append(t.Objects, object)
	return nil
}

func (t *Target) countNamesakes(hook *Object) int {
	count := 0
	for _, earlier := range t.Objects {
		if earlier.Key == hook.Key && earlier.GenerateName == hook.GenerateName {
			count++
		}
	}
	return count
}

func (o *Object) mark(content *unstructured.Unstructured, placement Placement) error {
	// A CRD goes unmarked, and so is never pruned, unless its manifest has a namespace or a marker.
	unmarked := o.GroupKind() == resource.CRD && content.GetNamespace() == "" &&
		content.GetAnnotations()[v1alpha1.AnnotationTrackingID] == ""
	content.SetNamespace(o.Namespace)
	if unmarked {
		return nil
	}

	marker, err := resource.NewMarker(placement.Config.Tracking, placement.Instance, placement.Namespace, o.Key)
	if err != nil {
		return &SpecError{err}
	}
	o.Marker = marker
	marker.Stamp(placement.Config.Tracking, content)
	return nil
}

// checkMetadata comes before any use of labels or annotations, because
// Unstructured reads a map with one unquoted number as no map at all.
func checkMetadata(content *unstructured.Unstructured) error {
	for _, field := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(content.Object, "metadata", field)
		entries, isMap := value.(map[string]any)
		if value != nil && !isMap {
			return fmt.Errorf("metadata.%s must be a map of strings", field)
		}

		var unquoted []string
		for key, entry := range entries {
			if _, isString := entry.(string); !isString && entry != nil {
				unquoted = append(unquoted, key)
			}
		}
		if len(unquoted) > 0 {
			return fmt.Errorf("the value of %q in metadata.%s is not a string: put it in quotes", slices.Min(unquoted), field)
		}
	}
	return nil
}

func decode(data []byte) (*unstructured.Unstructured, error) {
	content, err := kubejson.Object(data)
	return &unstructured.Unstructured{Object: content}, err
}

// Autoscales reports whether the target has an autoscaler for a workload.
func (t *Target) Autoscales(workload resource.Key) bool {
	return slices.ContainsFunc(t.Objects, func(o *Object) bool { return o.Scales != nil && *o.Scales == workload })
}

// Defines reports whether a CRD of the target serves the kind at that version.
func (t *Target) Defines(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(t.Objects, func(o *Object) bool {
		if o.Definition == nil || o.Skip {
			return false
		}
		return o.Definition.Kind == kind.GroupKind() && slices.Contains(o.Definition.Versions, kind.Version)
	})
}
