package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// folder is one source, opened, with its overrides applied.
type folder struct {
	*session
	index int
	spec  v1alpha1.ApplicationSource
	files *tree
	dir   string
	// plugin is set if the source's type is Plugin.
	plugin string
}

func (s *session) renderSource(index int) ([]Object, error) {
	spec := s.Sources[index]
	if spec.OnlyLendsFiles() {
		return nil, nil
	}
	f, err := s.openFolder(index)
	if err != nil {
		return nil, err
	}
	sourceType, err := f.detectType()
	if err != nil {
		return nil, err
	}
	s.output.Types[index] = sourceType

	switch sourceType {
	case v1alpha1.SourceTypeHelm:
		return f.helm()
	case v1alpha1.SourceTypeKustomize:
		return f.kustomize()
	case v1alpha1.SourceTypePlugin:
		return f.generateWithPlugin()
	}
	return f.directory()
}

func (s *session) openFolder(index int) (*folder, error) {
	spec := s.Sources[index]
	hasPath := spec.Chart == "" || strings.HasPrefix(spec.RepoURL, "oci://")
	var firstPaths []string
	if hasPath {
		firstPaths = s.firstPathsOf(&spec)
	}
	files, err := s.open(s.Refs[index], firstPaths...)
	if err != nil {
		return nil, err
	}
	f := &folder{session: s, index: index, spec: *spec.DeepCopy(), files: files, dir: "."}
	if hasPath {
		if err := f.enter(spec.Path); err != nil {
			return nil, err
		}
	}

	for _, name := range s.overrideNames() {
		if err := f.applyOverrides(path.Join(f.dir, name)); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (s *session) overrideNames() []string {
	return []string{".argocd-source.yaml", ".argocd-source-" + s.Instance + ".yaml"}
}

// firstPathsOf lists a source's folder, and the files in it that decide how it is rendered. The first of them that exists is read.
// That must be one that the render needs, since any content that is read decides when a chart's random values are made anew.
func (s *session) firstPathsOf(spec *v1alpha1.ApplicationSource) []string {
	names := s.overrideNames()
	mayBeOtherTool := spec.Helm != nil || spec.Directory != nil || spec.Plugin != nil || len(s.Plugins.Known) > 0
	if s.Tools.KustomizeEnabled && !mayBeOtherTool {
		// The usual name comes last, so that the others are known to be absent by then.
		for _, name := range slices.Backward(kustomizationNames) {
			names = append(names, name)
		}
	}
	return append([]string{path.Clean(spec.Path)}, pathsIn(spec.Path, names)...)
}

func pathsIn(dir string, names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = path.Join(dir, name)
	}
	return paths
}

func (f *folder) enter(dir string) error {
	resolved, isDir, err := f.files.resolve(path.Clean(dir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.output.LacksFolder = true
		return fmt.Errorf("path %s does not exist at this revision: correct source.path, or push the folder", dir)
	case err != nil:
		return fmt.Errorf("correct source.path %s: %w", dir, err)
	case !isDir:
		return fmt.Errorf("path %s is a file: name its folder, and select it with directory.include", dir)
	}
	f.dir = resolved
	return nil
}

// applyOverrides merges a file such as .argocd-source.yaml, if it exists, into the tools' options.
func (f *folder) applyOverrides(name string) error {
	data, err := f.files.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	patch, err := document.First(name, data)
	if err != nil || patch == nil {
		return err
	}

	merged, err := mergeSource(f.spec, patch)
	if err != nil {
		return fmt.Errorf("%s must hold the fields of a source: %w", name, err)
	}
	f.spec.Helm = merged.Helm
	f.spec.Kustomize = merged.Kustomize
	f.spec.Directory = merged.Directory
	f.spec.Plugin = merged.Plugin
	return nil
}

func mergeSource(spec v1alpha1.ApplicationSource, patch []byte) (*v1alpha1.ApplicationSource, error) {
	// Patching an empty object drops the nulls, which must remove no field of the spec.
	patch, err := jsonpatch.MergePatch([]byte("{}"), patch)
	if err != nil {
		return nil, err
	}
	original, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	patched, err := jsonpatch.MergePatch(original, patch)
	if err != nil {
		return nil, err
	}

	merged := &v1alpha1.ApplicationSource{}
	if err := json.Unmarshal(patched, merged); err != nil {
		return nil, err
	}
	return merged, nil
}

// detectType picks the tool whose options the source has, or else a plugin that claims it, or else the tool whose file is in the folder.
// A tool that argocd-cm turns off gives way to a plain directory.
func (f *folder) detectType() (v1alpha1.SourceType, error) {
	sourceType, err := f.typeFromOptions()
	if err != nil {
		return "", err
	}
	switch sourceType {
	case v1alpha1.SourceTypePlugin:
		f.plugin, err = f.choosePlugin()
	case "":
		sourceType, err = f.discoverType()
	}
	if err != nil {
		return "", err
	}

	switch {
	case sourceType == v1alpha1.SourceTypeHelm && !f.Tools.HelmEnabled,
		sourceType == v1alpha1.SourceTypeKustomize && !f.Tools.KustomizeEnabled:
		return v1alpha1.SourceTypeDirectory, nil
	}
	return sourceType, nil
}

// typeFromOptions returns an empty type if the source has no tool's options.
func (f *folder) typeFromOptions() (v1alpha1.SourceType, error) {
	var types []v1alpha1.SourceType
	if f.spec.Helm != nil {
		types = append(types, v1alpha1.SourceTypeHelm)
	}
	if f.spec.Kustomize != nil {
		types = append(types, v1alpha1.SourceTypeKustomize)
	}
	if f.spec.Directory != nil {
		types = append(types, v1alpha1.SourceTypeDirectory)
	}
	if f.spec.Plugin != nil {
		types = append(types, v1alpha1.SourceTypePlugin)
	}

	switch len(types) {
	case 0:
		return "", nil
	case 1:
		return types[0], nil
	}
	return "", fmt.Errorf("the source has options for several tools %v: "+
		"keep one block, in the spec and in .argocd-source.yaml", types)
}

func (f *folder) discoverType() (v1alpha1.SourceType, error) {
	if f.SkipPlugins {
		return f.typeFromFiles()
	}
	var err error
	f.plugin, err = f.discoverPlugin()
	if err != nil || f.plugin != "" {
		return v1alpha1.SourceTypePlugin, err
	}
	if !f.secondRender {
		f.output.Guessed++
	}
	return f.typeFromFiles()
}

func (f *folder) typeFromFiles() (v1alpha1.SourceType, error) {
	for _, name := range kustomizationNames {
		found, err := f.files.exists(path.Join(f.dir, name))
		if err != nil {
			return "", err
		}
		if found && f.Tools.KustomizeEnabled {
			return v1alpha1.SourceTypeKustomize, nil
		}
	}

	found, err := f.files.exists(path.Join(f.dir, "Chart.yaml"))
	if err != nil {
		return "", err
	}
	if found {
		return v1alpha1.SourceTypeHelm, nil
	}
	return v1alpha1.SourceTypeDirectory, nil
}
