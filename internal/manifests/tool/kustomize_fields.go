package tool

import (
	"sort"
	"sync"
	_ "unsafe" // For go:linkname.

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/kustomize/kyaml/utils"
	"sigs.k8s.io/yaml"
)

// kustomizeFieldSpecs is Kustomize's default configuration, as YAML. Kustomize does not export it, and a copy could
// fall behind. If a release of Kustomize moves it, Flotilla no longer links.
//
//go:linkname kustomizeFieldSpecs sigs.k8s.io/kustomize/api/internal/konfig/builtinpluginconsts.GetDefaultFieldSpecs
func kustomizeFieldSpecs() []byte

// fieldSpecs says which fields each of Kustomize's transformers changes.
type fieldSpecs struct {
	NamePrefix, NameSuffix, Namespace                       types.FsSlice
	CommonLabels, TemplateLabels, VolumeClaimTemplateLabels types.FsSlice
	CommonAnnotations, VarReference, Images, Replicas       types.FsSlice
	NameReference                                           referredKinds

	nameFields []nameField
}

// referredKind lists the fields that hold the name of an object of one kind.
type referredKind struct {
	resid.Gvk
	FieldSpecs types.FsSlice
}

type referredKinds []referredKind

func (r referredKinds) Len() int           { return len(r) }
func (r referredKinds) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r referredKinds) Less(i, j int) bool { return r[i].IsLessThan(r[j].Gvk) }

// nameField is one field that holds the name of another object.
type nameField struct {
	spec   types.FieldSpec
	keys   []string
	target resid.Gvk
}

// defaultFields puts the configuration in the order that Kustomize does. It fails on a section that it does not know.
var defaultFields = sync.OnceValues(func() (*fieldSpecs, error) {
	f := &fieldSpecs{}
	if err := yaml.UnmarshalStrict(kustomizeFieldSpecs(), f); err != nil {
		return nil, err
	}
	for _, specs := range []*types.FsSlice{
		&f.NamePrefix, &f.NameSuffix, &f.Namespace, &f.CommonLabels, &f.TemplateLabels,
		&f.VolumeClaimTemplateLabels, &f.CommonAnnotations, &f.Images, &f.Replicas,
	} {
		sort.Sort(*specs)
		distinct, err := types.FsSlice{}.MergeAll(*specs)
		if err != nil {
			return nil, err
		}
		*specs = distinct
	}

	sort.Sort(f.NameReference)
	var merged referredKinds
	for _, kind := range f.NameReference {
		last := len(merged) - 1
		if last < 0 || !merged[last].Equals(kind.Gvk) {
			merged = append(merged, kind)
			continue
		}
		var err error
		merged[last].FieldSpecs, err = merged[last].FieldSpecs.MergeAll(kind.FieldSpecs)
		if err != nil {
			return nil, err
		}
	}
	for _, kind := range merged {
		for _, spec := range kind.FieldSpecs {
			f.nameFields = append(f.nameFields, nameField{spec: spec, keys: utils.PathSplitter(spec.Path, "/"), target: kind.Gvk})
		}
	}
	return f, nil
})
