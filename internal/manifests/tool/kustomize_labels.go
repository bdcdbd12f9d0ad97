package tool

import (
	"errors"

	"sigs.k8s.io/kustomize/api/types"
)

var errShortcutUnsafe = errors.New("the build must start again with its labels as they are written")

// labelShortcut saves a quarter of a small overlay's build. Wherever there are
// labels, Kustomize also sets up a transformer for commonLabels, at great cost
// and even if there are none. So the last entry of labels is given to that one.
type labelShortcut struct {
	taken bool
	// unsafe says that some kustomization of the build could tell the difference.
	unsafe bool
}

// apply fails if a kustomization that was read too late makes an earlier shortcut unsafe.
func (s *labelShortcut) apply(k *types.Kustomization) error {
	// Configurations and CRDs give the two transformers different fields, and build metadata may list the transformers.
	if len(k.Configurations) > 0 || len(k.Crds) > 0 || len(k.BuildMetadata) > 0 {
		s.unsafe = true
	}
	if s.unsafe && s.taken {
		return errShortcutUnsafe
	}

	commonLabels := &k.CommonLabels //nolint:staticcheck // It never reaches the user's file.
	if s.unsafe || len(*commonLabels) > 0 || len(k.Labels) == 0 {
		return nil
	}
	last := k.Labels[len(k.Labels)-1]
	if last.IncludeSelectors && len(last.Pairs) > 0 && len(last.FieldSpecs) == 0 {
		*commonLabels = last.Pairs
		k.Labels = k.Labels[:len(k.Labels)-1]
		s.taken = true
	}
	return nil
}
