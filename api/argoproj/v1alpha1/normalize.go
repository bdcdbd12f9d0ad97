package v1alpha1

import "k8s.io/apimachinery/pkg/api/equality"

// Normalize drops the blocks that say nothing, as Argo CD does in the spec that
// it stores. An empty tool block in spec.source therefore forces no type.
func (s *ApplicationSpec) Normalize() {
	dropIfEmpty(&s.SyncPolicy)
	if s.Source == nil {
		return
	}
	dropIfEmpty(&s.Source.Helm)
	dropIfEmpty(&s.Source.Directory)
	if k := s.Source.Kustomize.DeepCopy(); k != nil {
		// These only qualify other options.
		k.ForceCommonLabels = false
		k.ForceCommonAnnotations = false
		k.CommonAnnotationsEnvsubst = false
		k.LabelWithoutSelector = false
		k.LabelIncludeTemplates = false
		dropIfEmpty(&k)
		if k == nil {
			s.Source.Kustomize = nil
		}
	}
}

func dropIfEmpty[T any](block **T) {
	if *block != nil && equality.Semantic.DeepEqual(*block, new(T)) {
		*block = nil
	}
}
