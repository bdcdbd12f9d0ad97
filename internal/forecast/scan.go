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
	"sync"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// scanner reads all the files that a render could read, at far less cost. Its methods report whether
// the scan may go on. It stops wherever only a render can tell, and at a file that has one of the stop words.
type scanner struct {
	*search
	recorder *readset.Recorder
	visited  map[scannedFile]bool
	// refs says where each snapshot is from. It is empty in the scan of a base, which goes through further bases itself.
	refs map[*source.Snapshot]source.Ref
}

type scannedFile struct {
	files *source.Snapshot
	name  string
}

// search is what the scans of many apps have in common.
type search struct {
	ctx     context.Context
	sources source.Provider
	// sameIn, if set, must have the same files.
	sameIn    source.Provider
	stopWords []string
	parsed    *parsedFiles
	// bases holds the outcome for each base, so that one which many apps share is scanned once.
	bases sync.Map
}

type baseKey struct {
	ref  source.Ref
	name string
}

func (s *search) newScanner() *scanner {
	return &scanner{search: s, recorder: readset.NewRecorder(s.sources), visited: map[scannedFile]bool{}}
}

// clears reports whether a scan gets through all that a render could read, with no stop word and no difference.
func (s *search) clears(request *manifests.Request) bool {
	scan := s.newScanner()
	options, err := json.Marshal([]any{request.Namespace, request.Sources})
	if err != nil || scan.hasStopWord(options) {
		return false
	}

	scan.refs = map[*source.Snapshot]source.Ref{}
	snapshots := make([]*source.Snapshot, len(request.Sources))
	byRef := map[string]*source.Snapshot{}
	for i, ref := range request.Refs() {
		snapshot, err := scan.recorder.Snapshot(s.ctx, ref)
		if err != nil {
			return false
		}
		snapshots[i] = snapshot
		scan.refs[snapshot] = ref
		byRef["$"+request.Sources[i].Ref] = snapshot
	}

	for i := range request.Sources {
		if !scan.scanSource(&request.Sources[i], snapshots[i], byRef) {
			return false
		}
	}
	return scan.foundNoDifference()
}

func (s *search) clearsBase(base baseKey) bool {
	if outcome, isKnown := s.bases.Load(base); isKnown {
		return outcome.(bool)
	}
	scan := s.newScanner()
	files, err := scan.recorder.Snapshot(s.ctx, base.ref)
	isClear := err == nil && scan.scanPath(files, base.name) && scan.foundNoDifference()
	s.bases.Store(base, isClear)
	return isClear
}

func (s *scanner) foundNoDifference() bool {
	return s.sameIn == nil || s.recorder.Set().IsCurrent(s.ctx, s.sameIn)
}

func (s *scanner) hasStopWord(text []byte) bool {
	return slices.ContainsFunc(s.stopWords, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

func (s *scanner) scanSource(spec *v1alpha1.ApplicationSource, files *source.Snapshot, byRef map[string]*source.Snapshot) bool {
	if spec.OnlyLendsFiles() {
		return true
	}
	dir, _, err := files.Resolve(path.Clean(spec.Path))
	if err != nil || !s.scanPath(files, dir) {
		return false
	}

	for _, name := range manifests.FilesNamedBy(spec) {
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

// follow scans what a file in dir names. If that is absent, the recorder notes the absence.
func (s *scanner) follow(files *source.Snapshot, dir, name string) bool {
	if path.IsAbs(name) {
		dir = "."
	}
	target := path.Join(dir, name)
	if s.visited[scannedFile{files, target}] {
		return true
	}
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
	found := s.parsed.linksOf(text)
	if found == nil {
		return false
	}

	dir := path.Dir(name)
	for _, other := range found.included {
		// One that is not there is remote or inline, which stops the scan.
		if !s.scanIncluded(files, dir, other) {
			return false
		}
	}
	return s.followStrings(files, dir, found.values)
}

func (s *scanner) scanIncluded(files *source.Snapshot, dir, entry string) bool {
	name := path.Join(dir, entry)
	ref, mayShare := s.refs[files]
	if !mayShare || !strings.HasPrefix(entry, "../") {
		return s.scanPath(files, name)
	}
	s.visited[scannedFile{files, name}] = true
	return s.clearsBase(baseKey{ref: ref, name: name})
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
