package forecast

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// survey reads all that a render could, at far less cost. Its methods report
// false wherever only a render can tell, and at a file that has one of the words.
type survey struct {
	words []string
	seen  map[surveyed]bool
}

type surveyed struct {
	files *source.Snapshot
	name  string
}

// surveyReads gives a superset of what a render would read, or nil.
func surveyReads(ctx context.Context, sources source.Provider, request *manifests.Request, words ...string) *readset.Set {
	s, recorder := &survey{words: words, seen: map[surveyed]bool{}}, readset.NewRecorder(sources)
	if options, err := json.Marshal([]any{request.Namespace, request.Sources}); err != nil || s.mentioned(options) {
		return nil
	}
	trees, byRef := make([]*source.Snapshot, len(request.Sources)), map[string]*source.Snapshot{}
	for i, ref := range request.Refs() {
		var err error
		if trees[i], err = recorder.Snapshot(ctx, ref); err != nil {
			return nil
		}
		byRef["$"+request.Sources[i].Ref] = trees[i]
	}
	for i := range request.Sources {
		if !s.source(&request.Sources[i], trees[i], byRef) {
			return nil
		}
	}
	return recorder.Set()
}

func (s *survey) mentioned(text []byte) bool {
	return slices.ContainsFunc(s.words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

func (s *survey) source(spec *v1alpha1.ApplicationSource, files *source.Snapshot, byRef map[string]*source.Snapshot) bool {
	if spec.Path == "" && spec.Chart == "" {
		return true
	}
	var named []string
	if helm := spec.Helm; helm != nil {
		named = slices.Clone(helm.ValueFiles)
		for _, parameter := range helm.FileParameters {
			named = append(named, parameter.Path)
		}
	}
	if kustomize := spec.Kustomize; kustomize != nil {
		named = append(named, kustomize.Components...)
		for _, patch := range kustomize.Patches {
			named = append(named, patch.Path)
		}
	}
	dir, _, err := files.Resolve(path.Clean(spec.Path))
	return err == nil && s.visit(files, dir) && !slices.ContainsFunc(named, func(name string) bool {
		in := files
		if first, rest, _ := strings.Cut(name, "/"); byRef[first] != nil {
			in, name = byRef[first], "/"+rest
		}
		return strings.ContainsAny(name, "$*?[:") || !s.follow(in, dir, name)
	})
}

// follow visits what a file in dir names. Its absence is a fact like any other.
func (s *survey) follow(files *source.Snapshot, dir, name string) bool {
	if path.IsAbs(name) {
		dir = "."
	}
	_, err := files.Stat(path.Join(dir, name))
	return errors.Is(err, fs.ErrNotExist) || s.visit(files, path.Join(dir, name))
}

func (s *survey) visit(files *source.Snapshot, name string) bool {
	name, info, err := files.Resolve(name)
	if err != nil || s.seen[surveyed{files, name}] {
		return err == nil
	}
	if s.seen[surveyed{files, name}] = true; !info.IsDir() {
		return s.file(files, name)
	}
	entries, err := files.ReadDir(name)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !s.visit(files, path.Join(name, e.Name())) })
}

func (s *survey) file(files *source.Snapshot, name string) bool {
	data, errRead := files.ReadFile(name)
	text, errText := document.Text(data)
	if errRead != nil || errText != nil || s.mentioned(text) {
		return false
	}
	switch base := path.Base(name); {
	case strings.HasPrefix(base, ".argocd-source"), slices.Contains([]string{".jsonnet", ".tgz"}, path.Ext(base)):
		return false
	case strings.HasPrefix(strings.ToLower(base), "kustomization"), base == "Chart.yaml", base == "requirements.yaml":
		return s.references(files, name, text)
	}
	return path.Ext(name) == ".md" || !bytes.Contains(text, []byte("../"))
}

// references follows a kustomization or a chart out of its folder.
func (s *survey) references(files *source.Snapshot, name string, text []byte) bool {
	var known struct {
		Resources, Bases, Components, Generators, Transformers, Validators []string
		HelmCharts, HelmChartInflationGenerator                            []any
		Dependencies                                                       []struct{ Repository string }
	}
	var whole any
	data, err := document.First(name, text)
	if err != nil || json.Unmarshal(data, &known) != nil || json.Unmarshal(data, &whole) != nil || len(known.HelmCharts)+len(known.HelmChartInflationGenerator) > 0 {
		return false
	}
	dir, local := path.Dir(name), slices.Concat(known.Resources, known.Bases, known.Components, known.Generators, known.Transformers, known.Validators)
	for _, dependency := range known.Dependencies {
		local = append(local, strings.TrimPrefix(dependency.Repository, "file://"))
	}
	// One that is not there is remote, or inline.
	return !slices.ContainsFunc(local, func(name string) bool { return !s.visit(files, path.Join(dir, name)) }) && s.scalars(files, dir, whole)
}

func (s *survey) scalars(files *source.Snapshot, dir string, value any) bool {
	switch value := value.(type) {
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !s.scalars(files, dir, item) })
	case map[string]any:
		for _, item := range value {
			if !s.scalars(files, dir, item) {
				return false
			}
		}
	case string:
		// A generator's file may be written key=path.
		_, afterKey, _ := strings.Cut(value, "=")
		for _, name := range []string{value, afterKey} {
			if (strings.Contains(name, "..") || path.IsAbs(name)) && !s.follow(files, dir, name) {
				return false
			}
		}
	}
	return true
}
