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

// scanner reads all the files that a render could read, at far less cost. Its methods report whether
// the scan may go on. It stops wherever only a render can tell, and at a file that has one of the stop words.
type scanner struct {
	stopWords []string
	visited   map[scannedFile]bool
	parsed    *parsedFiles
}

type scannedFile struct {
	files *source.Snapshot
	name  string
}

// scanReads returns a superset of what a render would read, or nil if the scan stopped.
func (t *tree) scanReads(ctx context.Context, request *manifests.Request, stopWords ...string) *readset.Set {
	s := &scanner{stopWords: stopWords, visited: map[scannedFile]bool{}, parsed: &t.parsed}
	options, err := json.Marshal([]any{request.Namespace, request.Sources})
	if err != nil || s.hasStopWord(options) {
		return nil
	}

	recorder := readset.NewRecorder(t.World.Sources)
	snapshots := make([]*source.Snapshot, len(request.Sources))
	byRef := map[string]*source.Snapshot{}
	for i, ref := range request.Refs() {
		snapshot, err := recorder.Snapshot(ctx, ref)
		if err != nil {
			return nil
		}
		snapshots[i] = snapshot
		byRef["$"+request.Sources[i].Ref] = snapshot
	}

	for i := range request.Sources {
		if !s.scanSource(&request.Sources[i], snapshots[i], byRef) {
			return nil
		}
	}
	return recorder.Set()
}

func (s *scanner) hasStopWord(text []byte) bool {
	return slices.ContainsFunc(s.stopWords, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

func (s *scanner) scanSource(spec *v1alpha1.ApplicationSource, files *source.Snapshot, byRef map[string]*source.Snapshot) bool {
	if spec.Path == "" && spec.Chart == "" {
		return true
	}
	dir, _, err := files.Resolve(path.Clean(spec.Path))
	if err != nil || !s.scanPath(files, dir) {
		return false
	}

	for _, name := range filesNamedBy(spec) {
		snapshot := files
		ref, rest, _ := strings.Cut(name, "/")
		if byRef[ref] != nil {
			snapshot = byRef[ref]
			name = "/" + rest
		}
		isVariableGlobOrURL := strings.ContainsAny(name, "$*?[:")
		if isVariableGlobOrURL || !s.follow(snapshot, dir, name) {
			return false
		}
	}
	return true
}

func filesNamedBy(spec *v1alpha1.ApplicationSource) []string {
	var names []string
	if spec.Helm != nil {
		names = append(names, spec.Helm.ValueFiles...)
		for _, parameter := range spec.Helm.FileParameters {
			names = append(names, parameter.Path)
		}
	}
	if spec.Kustomize != nil {
		names = append(names, spec.Kustomize.Components...)
		for _, patch := range spec.Kustomize.Patches {
			names = append(names, patch.Path)
		}
	}
	return names
}

// follow scans what a file in dir names. If that is absent, the recorder notes the absence.
func (s *scanner) follow(files *source.Snapshot, dir, name string) bool {
	if path.IsAbs(name) {
		dir = "."
	}
	target := path.Join(dir, name)
	_, err := files.Stat(target)
	if errors.Is(err, fs.ErrNotExist) {
		return true
	}
	return s.scanPath(files, target)
}

// scanPath scans a file, or a folder and all below it.
func (s *scanner) scanPath(files *source.Snapshot, name string) bool {
	name, info, err := files.Resolve(name)
	if err != nil {
		return false
	}
	if s.visited[scannedFile{files, name}] {
		return true
	}
	s.visited[scannedFile{files, name}] = true
	if !info.IsDir() {
		return s.scanFile(files, name)
	}

	entries, err := files.ReadDir(name)
	if err != nil {
		return false
	}
	for _, entry := range entries {
		if !s.scanPath(files, path.Join(name, entry.Name())) {
			return false
		}
	}
	return true
}

func (s *scanner) scanFile(files *source.Snapshot, name string) bool {
	data, err := files.ReadFile(name)
	if err != nil {
		return false
	}
	text, err := document.Text(data)
	if err != nil || s.hasStopWord(text) {
		return false
	}

	base := path.Base(name)
	extension := path.Ext(name)
	switch {
	case strings.HasPrefix(base, ".argocd-source"), extension == ".jsonnet", extension == ".tgz":
		return false
	case strings.HasPrefix(strings.ToLower(base), "kustomization"), base == "Chart.yaml", base == "requirements.yaml":
		return s.scanReferences(files, name, text)
	}
	// Any other file that points out of its folder may be the configuration of a Kustomize plugin.
	return extension == ".md" || !bytes.Contains(text, []byte("../"))
}

// scanReferences follows a kustomization or a chart out of its folder.
func (s *scanner) scanReferences(files *source.Snapshot, name string, text []byte) bool {
	found := s.parsed.linksOf(name, text)
	if found == nil {
		return false
	}

	dir := path.Dir(name)
	for _, other := range found.included {
		// One that is not there is remote or inline, which stops the scan.
		if !s.scanPath(files, path.Join(dir, other)) {
			return false
		}
	}
	return s.followStrings(files, dir, found.values)
}

// followStrings follows each value that may be a path out of dir, whatever field it is in.
func (s *scanner) followStrings(files *source.Snapshot, dir string, values []string) bool {
	for _, value := range values {
		// A generator's file may be written key=path.
		_, afterKey, _ := strings.Cut(value, "=")
		for _, name := range []string{value, afterKey} {
			mayLeaveDir := strings.Contains(name, "..") || path.IsAbs(name)
			if mayLeaveDir && !s.follow(files, dir, name) {
				return false
			}
		}
	}
	return true
}
