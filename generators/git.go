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
	return r.withValues(rows, g.Values), err
}

func (r *run) directoryRows(files fs.FS, g *v1alpha1.GitGenerator) ([]Row, error) {
	found, err := selectPaths(g.Directories, func(pattern string) ([]string, error) { return r.matchDirectories(files, pattern) })
	slices.SortFunc(found, bySegments)
	rows := make([]Row, len(found))
	for i, dir := range found {
		rows[i] = Row{Params: r.pathParams(g.PathParamPrefix, dir, ""), Origin: dir}
	}
	return rows, err
}

// bySegments puts a/b before a-b, as a walk does.
func bySegments(a, b string) int {
	for a != "" && b != "" {
		var first, second string
		first, a, _ = strings.Cut(a, "/")
		if second, b, _ = strings.Cut(b, "/"); first != second {
			return strings.Compare(first, second)
		}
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
		contents, err := r.readConfig(files, name)
		if err != nil {
			r.result.Failures = append(r.result.Failures, err)
		}
		for _, content := range contents {
			params := r.shaped(content)
			maps.Copy(params, r.pathParams(g.PathParamPrefix, path.Dir(name), path.Base(name)))
			rows = append(rows, Row{Params: params, Origin: name})
		}
		if len(rows) > maxRows {
			return nil, errTooManyRows
		}
	}
	return rows, nil
}

func (r *run) readConfig(files fs.FS, name string) ([]render.Row, error) {
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	var value any
	for data, err := range document.Each(name, text) {
		if value != nil {
			r.warn("%s has more than one YAML document, and only the first is used: make them a list", name)
			break
		}
		if err == nil {
			value, err = document.Parameters(data)
		}
		if err != nil {
			return nil, err
		}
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
		var isMap bool
		if rows[i], isMap = item.(render.Row); !isMap {
			return nil, fmt.Errorf("%s must hold a map of parameters, or a list of them", name)
		}
	}
	return rows, nil
}

func (r *run) pathParams(prefix, dir, filename string) render.Row {
	segments := strings.Split(dir, "/")
	fields := render.Row{"basename": path.Base(dir), "basenameNormalized": render.Normalize(path.Base(dir))}
	if filename != "" {
		fields["filename"], fields["filenameNormalized"] = filename, render.Normalize(filename)
	}
	params := render.Row{"path": fields}
	if r.engine.GoTemplate() {
		fields["path"], fields["segments"] = dir, segments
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
