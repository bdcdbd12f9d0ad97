package tool

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/builtins" //nolint:staticcheck // It is the only way to Kustomize's own transformers.
	"sigs.k8s.io/kustomize/api/filters/nameref"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// Kustomize's driver spends most of a small build on merging, sorting and encoding its default configuration, anew for
// each kustomization, and it cannot keep a base. This file runs the same generators and transformers in the same order,
// for kustomizations that cannot change that configuration. All others, and any that fail here, are left to that driver.

// plainBuild turns layers into objects.
type plainBuild struct {
	provider *provider.DepProvider
	factory  *resmap.Factory
	fields   *fieldSpecs
	// bases is nil if nothing may be kept.
	bases *baseCache
}

func (b *build) runPlain() ([]Object, error) {
	defer b.serveDownloads()()
	fields, err := defaultFields()
	if err != nil {
		return nil, err
	}
	root, err := b.readRootLayer()
	if err != nil || b.failure != nil {
		return nil, errNotPlain
	}

	p := &plainBuild{provider: provider.NewDepProvider(), fields: fields}
	p.factory = resmap.NewFactory(p.provider.GetResourceFactory())
	// Decrypted values do not stay in a process that goes on to serve other projects.
	if len(b.plaintexts) == 0 {
		p.bases = builtBases
	}
	objects := resmap.New()
	if err := p.apply(root, objects); err != nil {
		return nil, err
	}
	if err := p.finish(objects); err != nil {
		return nil, err
	}
	return b.encode(objects)
}

// apply adds a layer's objects to those that are there, which only a component has, and transforms them all.
func (p *plainBuild) apply(l *layer, objects resmap.ResMap) error {
	for _, name := range l.Resources {
		added, err := p.resourcesOf(l, name)
		if err != nil {
			return err
		}
		if err := objects.AppendAll(added); err != nil {
			return err
		}
	}

	helpers := p.helpers(l.files)
	if err := generate(&l.Kustomization, helpers, objects); err != nil {
		return err
	}
	for _, name := range l.Components {
		component := l.folders[name]
		if component == nil || component.Kind != types.ComponentKind {
			return errNotPlain
		}
		if err := p.apply(component, objects); err != nil {
			return err
		}
		// Kustomize collects them anew, which finds two that have come to share a name.
		if err := resmap.New().AppendAll(objects); err != nil {
			return err
		}
	}
	return p.fields.transform(&l.Kustomization, helpers, objects)
}

func (p *plainBuild) helpers(files map[string][]byte) *resmap.PluginHelpers {
	return resmap.NewPluginHelpers(layerLoader{files}, p.provider.GetFieldValidator(), p.factory, types.DisabledPluginConfig())
}

func (p *plainBuild) resourcesOf(l *layer, name string) (resmap.ResMap, error) {
	base := l.folders[name]
	if base == nil {
		return p.factory.NewResMapFromBytes(l.files[name])
	}
	if base.Kind == types.ComponentKind {
		return nil, errNotPlain
	}
	build := func() (resmap.ResMap, error) {
		objects := resmap.New()
		return objects, p.apply(base, objects)
	}
	if p.bases == nil {
		return build()
	}
	return p.bases.get(base.digest, build)
}

// finish does what Kustomize does once for a whole build.
func (p *plainBuild) finish(objects resmap.ResMap) error {
	hashes := builtins.NewHashTransformerPlugin()
	if err := hashes.Config(p.helpers(nil), nil); err != nil {
		return err
	}
	if err := hashes.Transform(objects); err != nil {
		return err
	}
	if err := p.followNames(objects); err != nil {
		return err
	}
	deployed, err := p.factory.RF().DropLocalNodes(objects.ToRNodeSlice())
	if err != nil || len(deployed) != objects.Size() {
		return errNotPlain
	}

	if err := sortByKind(objects); err != nil {
		return err
	}
	objects.RemoveBuildAnnotations()
	if err := objects.RemoveOriginAnnotations(); err != nil {
		return err
	}
	return objects.RemoveTransformerAnnotations()
}

// sortByKind gives the order that Kustomize calls legacy, whose transformer it does not export.
func sortByKind(objects resmap.ResMap) error {
	sorted := objects.Resources()
	ids := make(map[*resource.Resource]resid.ResId, len(sorted))
	for _, object := range sorted {
		id := object.CurId()
		// Kustomize has a rule of its own for another Namespace, and these characters can make two objects tie.
		isOtherNamespace := id.Kind == types.NamespaceKind && id.ApiVersion() != "v1"
		if isOtherNamespace || strings.ContainsAny(id.Group+id.Version+id.Kind+id.Namespace, "~_|") {
			return errNotPlain
		}
		ids[object] = id
	}
	// An object with no namespace comes after the others.
	place := func(id resid.ResId) string { return cmp.Or(id.Namespace, "~X") + "|" + id.Name }
	slices.SortFunc(sorted, func(a, b *resource.Resource) int {
		first, second := ids[a], ids[b]
		switch {
		case first.Gvk.Equals(second.Gvk):
			return strings.Compare(place(first), place(second))
		case first.IsLessThan(second.Gvk):
			return -1
		}
		return 1
	})

	objects.Clear()
	for _, object := range sorted {
		if err := objects.Append(object); err != nil {
			return err
		}
	}
	return nil
}

// followNames updates the fields that name an object which has been renamed.
func (p *plainBuild) followNames(objects resmap.ResMap) error {
	for _, object := range objects.Resources() {
		original := object.OrgId()
		var candidates resmap.ResMap
		for i := range p.fields.nameFields {
			field := &p.fields.nameFields[i]
			// The first filter runs in any case, because it also checks the object's metadata.
			if !original.IsSelected(&field.spec.Gvk) || (candidates != nil && lacksField(object.YNode(), field.keys)) {
				continue
			}
			if candidates == nil {
				var err error
				candidates, err = objects.SubsetThatCouldBeReferencedByResource(object)
				if err != nil {
					return err
				}
			}
			filter := nameref.Filter{Referrer: object, NameFieldToUpdate: field.spec, ReferralTarget: field.target, ReferralCandidates: candidates}
			if err := object.ApplyFilter(filter); err != nil {
				return err
			}
		}
	}
	return nil
}

// lacksField is true only if every way down the keys ends at a map that lacks one.
func lacksField(node *kyaml.Node, keys []string) bool {
	switch {
	case len(keys) == 0:
		return false
	case node.Kind == kyaml.SequenceNode:
		return !slices.ContainsFunc(node.Content, func(item *kyaml.Node) bool { return !lacksField(item, keys) })
	case node.Kind != kyaml.MappingNode:
		return false
	}
	key := strings.TrimSuffix(keys[0], "[]")
	for i := 0; i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key && !lacksField(node.Content[i+1], keys[1:]) {
			return false
		}
	}
	return true
}
