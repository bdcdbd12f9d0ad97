package evidence

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

const (
	fluxKustomizeGroup = "kustomize.toolkit.fluxcd.io"
	kindKustomization  = "Kustomization"
)

type fluxKustomization struct {
	Metadata struct{ Name string }
	Spec     struct {
		Path      string
		SourceRef struct{ Kind, Name string }
		DependsOn []struct{ Name string }
		Suspend   bool
		// KubeConfig names another cluster.
		KubeConfig json.RawMessage

		TargetNamespace, NamePrefix, NameSuffix string
		Components                              []string
		Patches                                 []argo.KustomizePatch
		Images                                  []struct{ Name, NewName, NewTag, Digest string }
	}
}

// NoteFluxSources learns from a file which repository each GitRepository stands for. Call it before any Kustomization is read.
func (r *Reader) NoteFluxSources(file string, content []byte) {
	if r.fluxSources == nil {
		r.fluxSources = map[string][]string{}
	}
	for object, err := range document.Each(file, content) {
		var source struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct{ URL string }
		}
		if err == nil && json.Unmarshal(object, &source) == nil && source.Kind == "GitRepository" && source.Spec.URL != "" {
			r.fluxSources[source.Metadata.Name] = append(r.fluxSources[source.Metadata.Name], source.Spec.URL)
		}
	}
}

// isFromHere takes a source that the repository does not define for the one that Flux was installed with.
func (r *Reader) isFromHere(k *fluxKustomization) bool {
	if k.Spec.SourceRef.Kind != "GitRepository" {
		// An artifact or a bucket often holds this very repository, but its root could be anything.
		return k.Spec.SourceRef.Kind != "" && cleanPath(k.Spec.Path) != "."
	}
	urls := r.fluxSources[k.Spec.SourceRef.Name]
	if len(urls) == 0 {
		return k.Spec.SourceRef.Name == "flux-system" || cleanPath(k.Spec.Path) != "."
	}
	return slices.ContainsFunc(urls, func(url string) bool { return r.isThisRepository(url) || isUnfilled(url) })
}

func (r *Reader) readKustomization(file string, object []byte, into *Findings) error {
	k := &fluxKustomization{}
	if err := json.Unmarshal(object, k); err != nil {
		return err
	}
	into.Kustomizations++
	// One Kustomization often patches this into all those that it deploys.
	r.Substitutes = r.Substitutes || bytes.Contains(object, []byte("postBuild"))
	if k.Spec.SourceRef.Kind == "ExternalArtifact" {
		into.AddGap(file, nil, fmt.Errorf("the path of Kustomization %s lies in an artifact that is put together in the cluster", k.Metadata.Name))
		return nil
	}
	if !r.isFromHere(k) {
		return nil
	}
	if isUnfilled(k.Spec.Path) {
		return fmt.Errorf("the path %q of %s is not filled in", k.Spec.Path, k.Metadata.Name)
	}

	d := Deployment{
		File:        file,
		Kind:        kindKustomization,
		Name:        k.Metadata.Name,
		Source:      argo.ApplicationSource{Path: cleanPath(k.Spec.Path)},
		Destination: argo.ApplicationDestination{Namespace: k.Spec.TargetNamespace},
	}
	for _, dependency := range k.Spec.DependsOn {
		d.DependsOn = append(d.DependsOn, dependency.Name)
	}
	d.Doubt = d.clearUnfilled()
	d.Source.Kustomize = kustomizeOptions(k, d.Destination.Namespace)
	switch {
	case k.Spec.Suspend:
		d.Doubt = d.String() + " is suspended"
	case k.Spec.KubeConfig != nil:
		d.Doubt = d.String() + " deploys it to another cluster"
	}
	into.Deployments = append(into.Deployments, d)
	return nil
}

func kustomizeOptions(k *fluxKustomization, namespace string) *argo.ApplicationSourceKustomize {
	options := &argo.ApplicationSourceKustomize{
		Namespace:  namespace,
		NamePrefix: k.Spec.NamePrefix,
		NameSuffix: k.Spec.NameSuffix,
		Components: k.Spec.Components,
		Patches:    k.Spec.Patches,
	}
	for _, image := range k.Spec.Images {
		reference := image.Name
		if image.NewName != "" {
			reference += "=" + image.NewName
		}
		if image.Digest != "" {
			reference += "@" + image.Digest
		} else if image.NewTag != "" {
			reference += ":" + image.NewTag
		}
		options.Images = append(options.Images, reference)
	}
	return options
}
