package tool

import (
	"maps"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/builtins" //nolint:staticcheck // It is the only way to Kustomize's own transformers.
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// configure passes settings through YAML as Kustomize does, since that changes some unusual texts.
func configure(plugin resmap.Configurable, helpers *resmap.PluginHelpers, settings any) error {
	text, err := yaml.Marshal(settings)
	if err != nil {
		return err
	}
	return plugin.Config(helpers, text)
}

// generate runs the generators of a plain kustomization.
func generate(k *types.Kustomization, helpers *resmap.PluginHelpers, objects resmap.ResMap) error {
	run := func(generator resmap.GeneratorPlugin, settings any) error {
		if err := configure(generator, helpers, settings); err != nil {
			return err
		}
		generated, err := generator.Generate()
		if err != nil {
			return err
		}
		return objects.AbsorbAll(generated)
	}
	for _, settings := range k.ConfigMapGenerator {
		settings.Options = types.MergeGlobalOptionsIntoLocal(settings.Options, k.GeneratorOptions)
		if err := run(builtins.NewConfigMapGeneratorPlugin(), settings); err != nil {
			return err
		}
	}
	for _, settings := range k.SecretGenerator {
		settings.Options = types.MergeGlobalOptionsIntoLocal(settings.Options, k.GeneratorOptions)
		if err := run(builtins.NewSecretGeneratorPlugin(), settings); err != nil {
			return err
		}
	}
	return nil
}

// step is one run of a transformer. Its settings leave out the fields to change, which are many and costly to encode.
type step struct {
	transformer resmap.TransformerPlugin
	// settings is nil if the transformer has them already.
	settings any
	// setFields runs once the transformer is configured. It is nil for a patch.
	setFields func()
}

// transform runs the transformers of a plain kustomization.
func (f *fieldSpecs) transform(k *types.Kustomization, helpers *resmap.PluginHelpers, objects resmap.ResMap) error {
	steps, err := f.stepsOf(k)
	if err != nil {
		return err
	}
	for _, s := range steps {
		if s.settings != nil {
			if err := configure(s.transformer, helpers, s.settings); err != nil {
				return err
			}
		}
		if s.setFields != nil {
			s.setFields()
		}
		if err := s.transformer.Transform(objects); err != nil {
			return err
		}
		objects.DropEmpties()
	}
	return nil
}

// stepsOf keeps Kustomize's order. Each transformer gets a copy of its fields, because some change the list.
func (f *fieldSpecs) stepsOf(k *types.Kustomization) ([]step, error) {
	var steps []step
	// The transformers of names refuse settings with no list of fields.
	placeholder := types.FsSlice{{}}
	for _, patch := range k.Patches {
		steps = append(steps, step{transformer: builtins.NewPatchTransformerPlugin(), settings: patch})
	}
	if k.Namespace != "" {
		t := &builtins.NamespaceTransformerPlugin{ObjectMeta: types.ObjectMeta{Namespace: k.Namespace}}
		steps = append(steps, step{t, *t, func() { t.FieldSpecs = slices.Clone(f.Namespace) }})
	}
	if k.NamePrefix != "" {
		t := &builtins.PrefixTransformerPlugin{Prefix: k.NamePrefix, FieldSpecs: placeholder}
		steps = append(steps, step{t, unlessSimple(*t, t.Prefix), func() { t.FieldSpecs = slices.Clone(f.NamePrefix) }})
	}
	if k.NameSuffix != "" {
		t := &builtins.SuffixTransformerPlugin{Suffix: k.NameSuffix, FieldSpecs: placeholder}
		steps = append(steps, step{t, unlessSimple(*t, t.Suffix), func() { t.FieldSpecs = slices.Clone(f.NameSuffix) }})
	}

	common := types.Label{Pairs: k.CommonLabels, IncludeSelectors: true} //nolint:staticcheck // Users still write it.
	for _, label := range append(slices.Clip(k.Labels), common) {
		fields, err := f.ofLabel(label)
		if err != nil {
			return nil, err
		}
		if len(label.Pairs) > 0 {
			t := &builtins.LabelTransformerPlugin{Labels: label.Pairs}
			texts := slices.AppendSeq(slices.Collect(maps.Keys(t.Labels)), maps.Values(t.Labels))
			steps = append(steps, step{t, unlessSimple(*t, texts...), func() { t.FieldSpecs = slices.Clone(fields) }})
		}
	}
	if len(k.CommonAnnotations) > 0 {
		t := &builtins.AnnotationsTransformerPlugin{Annotations: k.CommonAnnotations}
		steps = append(steps, step{t, *t, func() { t.FieldSpecs = slices.Clone(f.CommonAnnotations) }})
	}
	for _, replica := range k.Replicas {
		t := &builtins.ReplicaCountTransformerPlugin{Replica: replica}
		steps = append(steps, step{t, *t, func() { t.FieldSpecs = slices.Clone(f.Replicas) }})
	}
	for _, image := range k.Images {
		t := &builtins.ImageTagTransformerPlugin{ImageTag: image}
		steps = append(steps, step{t, *t, func() { t.FieldSpecs = slices.Clone(f.Images) }})
	}
	return steps, nil
}

var simpleText = regexp.MustCompile(`^[a-z-][\w./-]*$`)

// unlessSimple returns nil for settings whose texts would come through YAML unchanged.
func unlessSimple(settings any, texts ...string) any {
	for _, text := range texts {
		if !simpleText.MatchString(text) {
			return settings
		}
	}
	return nil
}

// ofLabel gives the fields that an entry of labels goes into.
func (f *fieldSpecs) ofLabel(label types.Label) (types.FsSlice, error) {
	if len(label.FieldSpecs) > 0 {
		return nil, errNotPlain
	}
	if label.IncludeSelectors {
		return f.CommonLabels, nil
	}
	var fields types.FsSlice
	if label.IncludeTemplates {
		fields = append(fields, f.TemplateLabels...)
	}
	if label.IncludeVolumeClaimTemplates {
		fields = append(fields, f.VolumeClaimTemplateLabels...)
	}
	return types.FsSlice{}.MergeAll(append(fields, types.FieldSpec{Path: "metadata/labels", CreateIfNotPresent: true}))
}
