package tool

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// edit does to the source's own kustomization what `kustomize edit` would.
func (b *build) edit(k *types.Kustomization) error {
	o := b.options
	k.NamePrefix, k.NameSuffix, k.Namespace = cmp.Or(o.NamePrefix, k.NamePrefix), cmp.Or(o.NameSuffix, k.NameSuffix), cmp.Or(o.Namespace, k.Namespace)
	for _, image := range o.Images {
		setImage(k, parseImage(b.expand(image)))
	}
	for _, replica := range o.Replicas {
		count, err := strconv.ParseInt(replica.Count.String(), 10, 32)
		if err != nil {
			return fmt.Errorf("kustomize.replicas: the count %q of %s must be a whole number", replica.Count.String(), replica.Name)
		}
		k.Replicas = slices.DeleteFunc(k.Replicas, func(r types.Replica) bool { return r.Name == replica.Name })
		k.Replicas = append(k.Replicas, types.Replica{Name: replica.Name, Count: count})
	}
	for _, patch := range o.Patches {
		k.Patches = append(k.Patches, convertPatch(patch))
	}
	expand := func(value string) string { return value }
	if o.CommonAnnotationsEnvsubst {
		expand = b.expand
	}
	return errors.Join(
		b.addLabels(k),
		addPairs(&k.CommonAnnotations, o.CommonAnnotations, expand, o.ForceCommonAnnotations, "forceCommonAnnotations"),
		b.addComponents(k),
	)
}

func parseImage(text string) types.Image {
	old, replacement, renames := strings.Cut(text, "=")
	if !renames {
		replacement = old
	}
	var image types.Image
	name, digest, _ := strings.Cut(replacement, "@")
	// A colon before the last slash is a registry's port.
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, image.NewTag = name[:colon], name[colon+1:]
	}
	if image.Name, image.Digest = name, digest; renames {
		image.Name, image.NewName = old, name
	}
	return image
}

func setImage(k *types.Kustomization, image types.Image) {
	var existing types.Image
	if i := slices.IndexFunc(k.Images, func(other types.Image) bool { return other.Name == image.Name }); i >= 0 {
		existing, k.Images = k.Images[i], slices.Delete(k.Images, i, i+1)
	}
	// A star keeps what the file has.
	for field, kept := range map[*string]string{&image.NewName: existing.NewName, &image.NewTag: existing.NewTag, &image.Digest: existing.Digest} {
		if *field == "*" {
			*field = kept
		}
	}
	k.Images = append(k.Images, image)
	slices.SortStableFunc(k.Images, func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })
}

func (b *build) addLabels(k *types.Kustomization) error {
	o := b.options
	pairs := &k.CommonLabels //nolint:staticcheck // It is what `kustomize edit add label` writes.
	switch {
	case len(o.CommonLabels) == 0:
	case o.LabelWithoutSelector:
		i := slices.IndexFunc(k.Labels, func(l types.Label) bool { return !l.IncludeSelectors && l.IncludeTemplates == o.LabelIncludeTemplates })
		if i < 0 {
			i, k.Labels = len(k.Labels), append(k.Labels, types.Label{IncludeTemplates: o.LabelIncludeTemplates})
		}
		pairs = &k.Labels[i].Pairs
	case o.LabelIncludeTemplates:
		return errors.New("kustomize.labelIncludeTemplates needs labelWithoutSelector: set both, or neither")
	}
	return addPairs(pairs, o.CommonLabels, b.expand, o.ForceCommonLabels, "forceCommonLabels")
}

func addPairs(into *map[string]string, pairs map[string]string, expand func(string) string, force bool, forceOption string) error {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if _, exists := (*into)[key]; exists && !force {
			return fmt.Errorf("%s is already in the kustomization: set kustomize.%s to replace it", key, forceOption)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = expand(pairs[key])
	}
	return nil
}

func (b *build) addComponents(k *types.Kustomization) error {
	for _, component := range b.options.Components {
		wanted := !slices.Contains(k.Components, component)
		if _, _, isRemote := parseRemoteBase(component); wanted && b.options.IgnoreMissingComponents && !isRemote {
			var err error
			if wanted, err = b.files.exists(path.Join(b.dir, component)); err != nil {
				return err
			}
		}
		if wanted {
			k.Components = append(k.Components, component)
		}
	}
	return nil
}

func convertPatch(patch v1alpha1.KustomizePatch) types.Patch {
	converted := types.Patch{Path: patch.Path, Patch: patch.Patch}
	if len(patch.Options) > 0 {
		converted.Options = &types.PatchArgs{AllowNameChange: patch.Options["allowNameChange"], AllowKindChange: patch.Options["allowKindChange"]}
	}
	if t := patch.Target; t != nil {
		converted.Target = &types.Selector{
			ResId:         resid.ResId{Gvk: resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}, Name: t.Name, Namespace: t.Namespace},
			LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
		}
	}
	return converted
}
