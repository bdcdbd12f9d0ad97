package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// folder is one source, opened, with its overrides applied.
type folder struct {
	*session
	spec  v1alpha1.ApplicationSource
	files *tree
	dir   string
}

func (s *session) renderSource(index int) ([]Object, error) {
	spec := s.Sources[index]
	if spec.Path == "" && spec.Chart == "" {
		return nil, nil
	}
	files, err := s.open(s.Refs[index])
	if err != nil {
		return nil, err
	}
	f := &folder{session: s, spec: *spec.DeepCopy(), files: files, dir: "."}
	if spec.Chart == "" || strings.HasPrefix(spec.RepoURL, "oci://") {
		if err := f.enter(spec.Path); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + s.Instance + ".yaml"} {
		if err := f.override(path.Join(f.dir, name)); err != nil {
			return nil, err
		}
	}
	if s.output.Types[index], err = f.detect(); err != nil {
		return nil, err
	}
	switch s.output.Types[index] {
	case v1alpha1.SourceTypeHelm:
		return f.helm()
	case v1alpha1.SourceTypeKustomize:
		return f.kustomize()
	case v1alpha1.SourceTypePlugin:
		return nil, errors.New("config management plugins are not supported: remove source.plugin, and commit what the plugin would generate")
	}
	return f.directory()
}

func (f *folder) enter(dir string) error {
	resolved, isDir, err := f.files.resolve(path.Clean(dir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.output.NoPath = true
		return fmt.Errorf("path %s does not exist at this revision: correct source.path, or push the folder", dir)
	case err != nil:
		return fmt.Errorf("correct source.path %s: %w", dir, err)
	case !isDir:
		return fmt.Errorf("path %s is a file: name its folder, and select it with directory.include", dir)
	}
	f.dir = resolved
	return nil
}

func (f *folder) override(name string) error {
	data, err := f.files.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	patch, err := document.First(name, data)
	if err != nil || patch == nil {
		return err
	}
	// Patching nothing drops the nulls, which remove no field here.
	patch, err = jsonpatch.MergePatch([]byte("{}"), patch)
	var merged v1alpha1.ApplicationSource
	if err == nil {
		err = mergeInto(&merged, f.spec, patch)
	}
	if err != nil {
		return fmt.Errorf("%s must hold the fields of a source: %w", name, err)
	}
	f.spec.Helm, f.spec.Kustomize, f.spec.Directory, f.spec.Plugin = merged.Helm, merged.Kustomize, merged.Directory, merged.Plugin
	return nil
}

func mergeInto(merged *v1alpha1.ApplicationSource, spec v1alpha1.ApplicationSource, patch []byte) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if data, err = jsonpatch.MergePatch(data, patch); err != nil {
		return err
	}
	return json.Unmarshal(data, merged)
}

func (f *folder) detect() (v1alpha1.SourceType, error) {
	var types []v1alpha1.SourceType
	note := func(present bool, tool v1alpha1.SourceType) {
		if present {
			types = append(types, tool)
		}
	}
	note(f.spec.Helm != nil, v1alpha1.SourceTypeHelm)
	note(f.spec.Kustomize != nil, v1alpha1.SourceTypeKustomize)
	note(f.spec.Directory != nil, v1alpha1.SourceTypeDirectory)
	note(f.spec.Plugin != nil, v1alpha1.SourceTypePlugin)
	if len(types) > 1 {
		return "", fmt.Errorf("the source has options for several tools %v: keep one block, in the spec and in .argocd-source.yaml", types)
	}
	for _, marker := range append(kustomizationNames[:3:3], "Chart.yaml") {
		if len(types) > 0 {
			break
		}
		found, err := f.files.exists(path.Join(f.dir, marker))
		if err != nil {
			return "", err
		}
		note(found && marker != "Chart.yaml" && f.Tools.KustomizeEnabled, v1alpha1.SourceTypeKustomize)
		note(found && marker == "Chart.yaml", v1alpha1.SourceTypeHelm)
	}
	if len(types) == 0 || (types[0] == v1alpha1.SourceTypeHelm && !f.Tools.HelmEnabled) ||
		(types[0] == v1alpha1.SourceTypeKustomize && !f.Tools.KustomizeEnabled) {
		return v1alpha1.SourceTypeDirectory, nil
	}
	return types[0], nil
}

// expand substitutes build variables. The revision is asked for only if it is
// used, because asking makes every commit render the app again.
func (f *folder) expand(text string) string {
	revision := func(digits int) string {
		answer, _ := f.files.ask(AskRevision, "")
		return answer.Text[:min(digits, len(answer.Text))]
	}
	return os.Expand(text, func(name string) string {
		switch name {
		case "$":
			return "$"
		case "ARGOCD_APP_NAME":
			return f.Instance
		case "ARGOCD_APP_NAMESPACE":
			return f.Namespace
		case "ARGOCD_APP_PROJECT_NAME":
			return f.Project
		case "ARGOCD_APP_REVISION":
			return revision(1 << 10)
		case "ARGOCD_APP_REVISION_SHORT":
			return revision(7)
		case "ARGOCD_APP_REVISION_SHORT_8":
			return revision(8)
		case "ARGOCD_APP_SOURCE_REPO_URL":
			return f.spec.RepoURL
		case "ARGOCD_APP_SOURCE_PATH":
			return f.spec.Path
		case "ARGOCD_APP_SOURCE_TARGET_REVISION":
			return f.spec.TargetRevision
		}
		// The name is left out: it may be part of a password.
		f.warn("a $ in the source's options starts no build variable, and was dropped with the word after it: write $$ for a dollar sign")
		return ""
	})
}
