package generators

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/render"
)

func (r *run) git(g *v1alpha1.GitGenerator) ([]Row, error) {
	if len(g.Directories)+len(g.Files) == 0 {
		return nil, errors.New("give directories or files")
	}
	files, err := r.Repository(g.RepoURL, g.Revision)
	if err != nil {
		return nil, err
	}

	find := r.fileRows
	if len(g.Directories) > 0 {
		find = r.directoryRows
	}
	rows, err := find(files, g)
	if err != nil {
		return nil, err
	}
	return r.withValues(rows, g.Values), nil
}

// GitOptions changes how git generators match paths. Its fields are as in Inputs.
type GitOptions struct {
	HiddenDirectories, DoublestarFiles bool
}

// FoldersOf lists, in order, the folders in which a git generator would find rows. It opens no file.
func FoldersOf(files fs.FS, g *v1alpha1.GitGenerator, options GitOptions) ([]string, error) {
	r := &run{Inputs: Inputs{HiddenDirectories: options.HiddenDirectories, DoublestarFiles: options.DoublestarFiles}}
	if len(g.Directories) > 0 {
		found, err := selectPaths(g.Directories, func(pattern string) ([]string, error) { return r.matchDirectories(files, pattern) })
		slices.Sort(found)
		return found, err
	}

	found, err := selectPaths(g.Files, func(pattern string) ([]string, error) { return r.matchFiles(files, pattern) })
	for i, name := range found {
		found[i] = path.Dir(name)
	}
	slices.Sort(found)
	return slices.Compact(found), err
}

func (r *run) directoryRows(files fs.FS, g *v1alpha1.GitGenerator) ([]Row, error) {
	found, err := selectPaths(g.Directories, func(pattern string) ([]string, error) { return r.matchDirectories(files, pattern) })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, bySegments)

	rows := make([]Row, len(found))
	for i, dir := range found {
		rows[i] = Row{Params: r.pathParams(g.PathParamPrefix, dir, ""), Origin: dir, Folders: []Folder{{RepoURL: g.RepoURL, Path: dir}}}
	}
	return rows, nil
}

// bySegments puts a/b before a-b, as a walk does.
func bySegments(a, b string) int {
	for a != "" && b != "" {
		segmentA, restA, _ := strings.Cut(a, "/")
		segmentB, restB, _ := strings.Cut(b, "/")
		if segmentA != segmentB {
			return strings.Compare(segmentA, segmentB)
		}
		a = restA
		b = restB
	}
	return len(a) - len(b)
}

func (r *run) fileRows(files fs.FS, g *v1alpha1.GitGenerator) ([]Row, error) {
	found, err := selectPaths(g.Files, func(pattern string) ([]string, error) { return r.matchFiles(files, pattern) })
	if err != nil {
		return nil, err
	}
	slices.Sort(found)

	var rows []Row
	for _, name := range found {
		folders := []Folder{{RepoURL: g.RepoURL, Path: path.Dir(name)}}
		contents, err := r.readConfig(files, name)
		if err != nil {
			r.fail(err)
			r.result.FailedFolders = append(r.result.FailedFolders, folders...)
		}
		for _, content := range contents {
			params := r.shaped(content)
			maps.Copy(params, r.pathParams(g.PathParamPrefix, path.Dir(name), path.Base(name)))
			rows = append(rows, Row{Params: params, Origin: name, Folders: folders})
		}
		if len(rows) > maxRows {
			return nil, errTooManyRows
		}
	}
	return rows, nil
}

// readConfig gives the rows of one file. An empty file is one row with no parameters of its own.
func (r *run) readConfig(files fs.FS, name string) ([]render.Row, error) {
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	value, err := r.firstDocument(name, text)
	if err != nil {
		return nil, err
	}
	if value == nil {
		return []render.Row{{}}, nil
	}

	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	rows := make([]render.Row, len(items))
	for i, item := range items {
		row, isMap := item.(render.Row)
		if !isMap {
			return nil, fmt.Errorf("%s must hold a map of parameters, or a list of them", name)
		}
		rows[i] = row
	}
	return rows, nil
}

// firstDocument decodes the first document that is not empty, and warns if another follows.
func (r *run) firstDocument(name string, text []byte) (any, error) {
	var value any
	for data, err := range document.Each(name, text) {
		if value != nil {
			r.warn("%s has more than one YAML document, and only the first is used: make them a list", name)
			break
		}
		if err != nil {
			return nil, err
		}
		value, err = document.Parameters(data)
		if err != nil {
			return nil, err
		}
	}
	return value, nil
}

// pathParams gives the parameters that describe a folder, or a file in it.
func (r *run) pathParams(prefix, dir, filename string) render.Row {
	segments := strings.Split(dir, "/")
	fields := render.Row{"basename": path.Base(dir), "basenameNormalized": render.Normalize(path.Base(dir))}
	if filename != "" {
		fields["filename"] = filename
		fields["filenameNormalized"] = render.Normalize(filename)
	}

	params := render.Row{"path": fields}
	if r.engine.GoTemplate() {
		fields["path"] = dir
		fields["segments"] = segments
	} else {
		params = flatten(params)
		params["path"] = dir
		for i, segment := range segments {
			params[fmt.Sprintf("path[%d]", i)] = segment
		}
	}

	if prefix == "" {
		return params
	}
	return r.shaped(render.Row{prefix: params})
}
