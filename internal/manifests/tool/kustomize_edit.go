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
	k.NamePrefix = cmp.Or(b.options.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(b.options.NameSuffix, k.NameSuffix)
	k.Namespace = cmp.Or(b.options.Namespace, k.Namespace)
	b.setImages(k)
	if err := b.setReplicas(k); err != nil {
		return err
	}
	for _, patch := range b.options.Patches {
		k.Patches = append(k.Patches, convertPatch(patch))
	}

	// All three are reported, so that one edit can mend them.
	labelsErr := b.addLabels(k)
	annotationsErr := b.addAnnotations(k)
	componentsErr := b.addComponents(k)
	return errors.Join(labelsErr, annotationsErr, componentsErr)
}

func (b *build) setReplicas(k *types.Kustomization) error {
	for _, replica := range b.options.Replicas {
		count, err := strconv.ParseInt(replica.Count.String(), 10, 32)
		if err != nil {
			return fmt.Errorf("kustomize.replicas: the count %q of %s must be a whole number", replica.Count.String(), replica.Name)
		}
		k.Replicas = slices.DeleteFunc(k.Replicas, func(r types.Replica) bool { return r.Name == replica.Name })
		k.Replicas = append(k.Replicas, types.Replica{Name: replica.Name, Count: count})
	}
	return nil
}

// parseImage reads [old=]name[:tag][@digest].
func parseImage(text string) types.Image {
	old, replacement, renames := strings.Cut(text, "=")
	if !renames {
		replacement = old
	}
	name, digest, _ := strings.Cut(replacement, "@")
	tag := ""
	// A colon before the last slash is a registry's port.
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		tag = name[colon+1:]
		name = name[:colon]
	}

	if renames {
		return types.Image{Name: old, NewName: name, NewTag: tag, Digest: digest}
	}
	return types.Image{Name: name, NewTag: tag, Digest: digest}
}

// setImages leaves one entry for each name, as `kustomize edit set image` does: the last override, or else the file's first.
func (b *build) setImages(k *types.Kustomization) {
	if len(b.options.Images) == 0 {
		return
	}
	inFile := map[string]types.Image{}
	for _, image := range slices.Backward(k.Images) {
		inFile[image.Name] = image
	}
	images := maps.Clone(inFile)
	for _, text := range b.options.Images {
		override := parseImage(b.expand(text))
		images[override.Name] = resolveStars(override, inFile[override.Name])
	}
	k.Images = slices.SortedFunc(maps.Values(images), func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })
}

// resolveStars keeps what the file has wherever an override has a star.
func resolveStars(image, inFile types.Image) types.Image {
	if image.NewName == "*" {
		image.NewName = inFile.NewName
	}
	if image.NewTag == "*" {
		image.NewTag = inFile.NewTag
	}
	if image.Digest == "*" {
		image.Digest = inFile.Digest
	}
	return image
}

func (b *build) addLabels(k *types.Kustomization) error {
	options := b.options
	if len(options.CommonLabels) == 0 {
		return nil
	}
	if options.LabelIncludeTemplates && !options.LabelWithoutSelector {
		return errors.New("kustomize.labelIncludeTemplates needs labelWithoutSelector: set both, or neither")
	}

	pairs := &k.CommonLabels //nolint:staticcheck // It is what `kustomize edit add label` writes.
	if options.LabelWithoutSelector {
		pairs = &labelsWithoutSelector(k, options.LabelIncludeTemplates).Pairs
	}
	return addPairs(pairs, options.CommonLabels, b.expand, options.ForceCommonLabels, "forceCommonLabels")
}

// labelsWithoutSelector finds the entry of labels that leaves selectors alone, or adds one.
func labelsWithoutSelector(k *types.Kustomization, includeTemplates bool) *types.Label {
	for i, entry := range k.Labels {
		if !entry.IncludeSelectors && entry.IncludeTemplates == includeTemplates {
			return &k.Labels[i]
		}
	}
	k.Labels = append(k.Labels, types.Label{IncludeTemplates: includeTemplates})
	return &k.Labels[len(k.Labels)-1]
}

func (b *build) addAnnotations(k *types.Kustomization) error {
	options := b.options
	expand := func(value string) string { return value }
	if options.CommonAnnotationsEnvsubst {
		expand = b.expand
	}
	return addPairs(&k.CommonAnnotations, options.CommonAnnotations, expand, options.ForceCommonAnnotations, "forceCommonAnnotations")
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
		if slices.Contains(k.Components, component) {
			continue
		}
		_, _, isRemote := parseRemoteBase(component)
		if b.options.IgnoreMissingComponents && !isRemote {
			exists, err := b.files.exists(path.Join(b.dir, component))
			if err != nil {
				return err
			}
			if !exists {
				continue
			}
		}
		k.Components = append(k.Components, component)
	}
	return nil
}

func convertPatch(patch v1alpha1.KustomizePatch) types.Patch {
	converted := types.Patch{Path: patch.Path, Patch: patch.Patch}
	if len(patch.Options) > 0 {
		converted.Options = &types.PatchArgs{
			AllowNameChange: patch.Options["allowNameChange"],
			AllowKindChange: patch.Options["allowKindChange"],
		}
	}
	if target := patch.Target; target != nil {
		kind := resid.Gvk{Group: target.Group, Version: target.Version, Kind: target.Kind}
		converted.Target = &types.Selector{
			ResId:              resid.ResId{Gvk: kind, Name: target.Name, Namespace: target.Namespace},
			LabelSelector:      target.LabelSelector,
			AnnotationSelector: target.AnnotationSelector,
		}
	}
	return converted
}
