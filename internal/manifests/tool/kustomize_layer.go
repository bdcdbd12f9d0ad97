package tool

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/ifc"
	"sigs.k8s.io/kustomize/api/pkg/loader"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// errNotPlain leaves a build to Kustomize's own driver.
var errNotPlain = errors.New("it is not a plain kustomization")

// isPlain reports whether a kustomization has only the fields that layers know. One that Kustomize adds later is not among them.
func isPlain(k *types.Kustomization) bool {
	return reflect.DeepEqual(k, &types.Kustomization{
		TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources, Components: k.Components,
		ConfigMapGenerator: k.ConfigMapGenerator, SecretGenerator: k.SecretGenerator, GeneratorOptions: k.GeneratorOptions,
		Patches: k.Patches, Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix, Labels: k.Labels,
		CommonLabels:      k.CommonLabels, //nolint:staticcheck // Users still write it.
		CommonAnnotations: k.CommonAnnotations, Replicas: k.Replicas, Images: k.Images,
	})
}

// layer is a plain kustomization with all that it names, read under the render's own rules. Its objects depend on nothing else.
type layer struct {
	types.Kustomization
	// files and folders are by the names that the kustomization gives them.
	files   map[string][]byte
	folders map[string]*layer
	digest  [sha256.Size]byte
}

// workingIn shows Kustomize's loader a folder as the current one.
type workingIn struct {
	fileSystem
	dir string
}

func (w workingIn) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if name == filesys.SelfDir {
		name = w.dir
	}
	return w.fileSystem.CleanedAbs(name)
}

func (b *build) readRootLayer() (*layer, error) {
	files := workingIn{fileSystem{build: b}, b.root()}
	// The loader would end the process.
	if !files.IsDir(files.dir) {
		return nil, errNotPlain
	}
	return b.readLayer(loader.NewFileLoaderAtCwd(files))
}

// readLayer goes through Kustomize's loader, which refuses cycles, and files outside the folder.
func (b *build) readLayer(from ifc.Loader) (*layer, error) {
	b.fetch(from.Root(), kustomizationNames)
	var texts [][]byte
	for _, name := range kustomizationNames {
		if text, err := from.Load(name); err == nil {
			texts = append(texts, text)
		}
	}
	if len(texts) != 1 {
		return nil, errNotPlain
	}
	l := &layer{files: map[string][]byte{}, folders: map[string]*layer{}}
	if err := l.decode(texts[0]); err != nil {
		return nil, err
	}
	l.FixKustomization()
	if l.CheckEmpty() != nil || len(l.EnforceFields()) > 0 {
		return nil, errNotPlain
	}

	sum := sha256.New()
	add := func(role string, content []byte) {
		_, _ = fmt.Fprintf(sum, "%s %d ", role, len(content))
		sum.Write(content)
	}
	add("kustomization", texts[0])
	names := slices.Concat(l.Resources, l.Components, l.inputFiles())
	b.fetch(from.Root(), slices.Concat(names, l.likelyKustomizations()))
	for i, name := range names {
		content, err := from.Load(name)
		if err == nil {
			l.files[name] = content
			add("file", content)
			continue
		}
		if b.failure != nil {
			return nil, b.failure
		}
		// The loader would take the missing file of a patch for a repository to clone.
		if i >= len(l.Resources)+len(l.Components) {
			return nil, errNotPlain
		}
		inner, err := from.New(name)
		if err != nil {
			return nil, err
		}
		l.folders[name], err = b.readLayer(inner)
		if err = errors.Join(err, inner.Cleanup()); err != nil {
			return nil, err
		}
		add("folder", l.folders[name].digest[:])
	}
	sum.Sum(l.digest[:0])
	return l, nil
}

// decode takes a kustomization that has been rewritten as JSON. Kustomize reads that as YAML, which differs for some other characters.
func (l *layer) decode(text []byte) error {
	if isPrintableASCII(string(text)) {
		return json.Unmarshal(text, &l.Kustomization)
	}
	return l.Unmarshal(text)
}

// fetch asks in one message for the entries of a folder that are about to be read.
func (b *build) fetch(dir string, entries []string) {
	mount, inside, err := b.locate(dir)
	if err != nil {
		return
	}
	var names []string
	for _, entry := range entries {
		name := path.Join(inside, entry)
		isElsewhere := path.IsAbs(entry) || strings.Contains(entry, ":") || name == ".." || strings.HasPrefix(name, "../")
		if !isElsewhere {
			names = append(names, name)
		}
	}
	b.mounts[mount].fetch(names)
}

// likelyKustomizations takes each resource or component whose name has no extension for a folder.
func (l *layer) likelyKustomizations() []string {
	var paths []string
	for _, name := range slices.Concat(l.Resources, l.Components) {
		if path.Ext(name) == "" {
			paths = append(paths, pathsIn(name, kustomizationNames)...)
		}
	}
	return paths
}

// inputFiles are those of patches and generators.
func (l *layer) inputFiles() []string {
	var names []string
	for _, patch := range l.Patches {
		if patch.Path != "" {
			names = append(names, patch.Path)
		}
	}
	addSources := func(sources types.KvPairSources) {
		names = append(names, sources.EnvSources...)
		for _, file := range sources.FileSources {
			// It may be written key=path.
			names = append(names, file[strings.Index(file, "=")+1:])
		}
	}
	for _, generator := range l.ConfigMapGenerator {
		addSources(generator.KvPairSources)
	}
	for _, generator := range l.SecretGenerator {
		addSources(generator.KvPairSources)
	}
	return names
}

// layerLoader gives generators and transformers only what the layer's digest covers.
type layerLoader struct{ files map[string][]byte }

func (l layerLoader) Load(name string) ([]byte, error) {
	content, found := l.files[name]
	if !found {
		return nil, errNotPlain
	}
	return content, nil
}

func (layerLoader) New(string) (ifc.Loader, error) { return nil, errNotPlain }
func (layerLoader) Repo() string                   { return "" }
func (layerLoader) Root() string                   { return "" }
func (layerLoader) Cleanup() error                 { return nil }
