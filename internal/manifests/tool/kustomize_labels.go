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
	// The first two give the transformers different fields, and the third may list the transformers.
	s.unsafe = s.unsafe || len(k.Configurations)+len(k.Crds)+len(k.BuildMetadata) > 0
	if s.unsafe && s.taken {
		return errShortcutUnsafe
	}
	common, last := &k.CommonLabels, len(k.Labels)-1 //nolint:staticcheck // It never reaches the user's file.
	if s.unsafe || len(*common) > 0 || last < 0 {
		return nil
	}
	if entry := k.Labels[last]; entry.IncludeSelectors && len(entry.Pairs) > 0 && len(entry.FieldSpecs) == 0 {
		*common, k.Labels, s.taken = entry.Pairs, k.Labels[:last], true
	}
	return nil
}
