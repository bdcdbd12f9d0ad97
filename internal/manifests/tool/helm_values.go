package tool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// location is a file in a tree, or with no tree a URL.
type location struct {
	files *tree
	name  string
	// optional is true of a value file that may be missing.
	optional bool
}

func (l location) isGlob() bool { return l.files != nil && strings.ContainsAny(l.name, "*?[") }

// read decrypts a file whether or not its entry says secrets://, as helm-secrets' wrapper does.
func (s *session) read(at location) ([]byte, error) {
	fetch := s.download
	if at.files != nil {
		fetch = at.files.text
	}
	text, err := fetch(at.name)
	if err != nil {
		return nil, err
	}
	return s.decrypted(at.name, text)
}

func mergeValues(values map[string]any, name string, text []byte) (map[string]any, error) {
	more, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.DisplayURL(name), err)
	}
	return loader.MergeMaps(values, more), nil
}

// helmValues merges a source's values. Files come first, then the inline values, and then the parameters.
func (f *folder) helmValues(options *v1alpha1.ApplicationSourceHelm) (map[string]any, error) {
	values, err := f.valuesFromFiles(options)
	if err != nil {
		return nil, err
	}

	inline := []byte(options.Values)
	if options.ValuesObject != nil {
		inline = options.ValuesObject.Raw
		if options.Values != "" {
			f.warn("helm.values is ignored, because helm.valuesObject is set too")
		}
	}
	values, err = mergeValues(values, "helm.values", inline)
	if err != nil {
		return nil, err
	}

	if err := f.setParameters(values, options); err != nil {
		return nil, err
	}
	if err := f.setFileParameters(values, options); err != nil {
		return nil, err
	}
	return values, nil
}

func (f *folder) valuesFromFiles(options *v1alpha1.ApplicationSourceHelm) (map[string]any, error) {
	locations, err := f.valueFiles(options)
	if err != nil {
		return nil, fmt.Errorf("helm.valueFiles: %w", err)
	}
	values := map[string]any{}
	for _, at := range locations {
		text, err := f.read(at)
		switch {
		case errors.Is(err, fs.ErrNotExist) && (options.IgnoreMissingValueFiles || at.optional):
			continue
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("the value file %s does not exist: add it, or set helm.ignoreMissingValueFiles", at.name)
		case err != nil:
			return nil, fmt.Errorf("helm.valueFiles: %w", err)
		}

		values, err = mergeValues(values, at.name, text)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// valueFiles expands globs. Each file comes once, and one that is also listed by name keeps that position.
func (f *folder) valueFiles(options *v1alpha1.ApplicationSourceHelm) ([]location, error) {
	listed := make([]location, len(options.ValueFiles))
	for i, entry := range options.ValueFiles {
		at, err := f.locate(entry)
		if err != nil {
			return nil, err
		}
		listed[i] = at
	}

	var ordered []location
	for _, at := range listed {
		if !at.isGlob() {
			if !slices.Contains(ordered, at) {
				ordered = append(ordered, at)
			}
			continue
		}

		matches, err := doublestar.Glob(at.files, at.name, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at.name, err)
		}
		if len(matches) == 0 && !at.optional && !options.IgnoreMissingValueFiles {
			return nil, fmt.Errorf("%s matches no file: add one, or set helm.ignoreMissingValueFiles", at.name)
		}
		for _, name := range matches {
			match := location{files: at.files, name: name}
			if !slices.Contains(listed, match) && !slices.Contains(ordered, match) {
				ordered = append(ordered, match)
			}
		}
	}
	return ordered, nil
}

func (f *folder) locate(entry string) (location, error) {
	file, optional, err := withoutSecretsScheme(entry)
	if err != nil {
		return location{}, err
	}
	at, err := f.locateFile(file)
	at.optional = optional
	return at, err
}

// locateFile reads an entry that is $ref/path, a URL, a path from the repository's root, or a path from the chart.
func (f *folder) locateFile(entry string) (location, error) {
	first, rest, _ := strings.Cut(entry, "/")
	if refName, isRef := strings.CutPrefix(first, "$"); isRef && f.Multiple {
		i := slices.IndexFunc(f.Sources, func(s v1alpha1.ApplicationSource) bool { return s.Ref != "" && s.Ref == refName })
		if i < 0 || f.Sources[i].Chart != "" {
			return location{}, fmt.Errorf("%s needs a git source with `ref: %s`: add one to spec.sources", entry, refName)
		}
		files, err := f.open(f.Refs[i])
		return location{files: files, name: path.Join(".", f.expand(rest))}, err
	}

	entry = f.expand(entry)
	if scheme, _, isURL := strings.Cut(entry, "://"); isURL {
		if !slices.Contains(f.Tools.ValuesFileSchemes, scheme) {
			return location{}, fmt.Errorf("the scheme %q is not allowed: see helm.valuesFileSchemes in argocd-cm", scheme)
		}
		return location{name: entry}, nil
	}
	if path.IsAbs(entry) {
		return location{files: f.files, name: path.Join(".", entry)}, nil
	}
	return location{files: f.files, name: path.Join(f.dir, entry)}, nil
}

// setParameters applies every --set before any --set-string, as Helm does.
func (f *folder) setParameters(values map[string]any, options *v1alpha1.ApplicationSourceHelm) error {
	for _, forceString := range []bool{false, true} {
		parse := strvals.ParseInto
		if forceString {
			parse = strvals.ParseIntoString
		}
		for _, parameter := range options.Parameters {
			if parameter.ForceString != forceString {
				continue
			}
			assignment := parameter.Name + "=" + escapeCommas(f.expand(parameter.Value))
			if err := parse(assignment, values); err != nil {
				// The library's error is left out, because it may quote the value.
				return fmt.Errorf("helm.parameters: %q cannot be set: "+
					"check its name against the syntax of helm --set, and against the other values", parameter.Name)
			}
		}
	}
	return nil
}

func (f *folder) setFileParameters(values map[string]any, options *v1alpha1.ApplicationSourceHelm) error {
	for _, parameter := range options.FileParameters {
		readFile := func([]rune) (any, error) {
			at, err := f.locate(parameter.Path)
			if err != nil {
				return nil, err
			}
			text, err := f.read(at)
			return string(text), err
		}
		if err := strvals.ParseIntoFile(parameter.Name+"=file", values, readFile); err != nil {
			return fmt.Errorf("helm.fileParameters: %s: %w", parameter.Name, err)
		}
	}
	return nil
}

var commaEscapes = strings.NewReplacer(`\,`, `\,`, `,`, `\,`)

// escapeCommas keeps Helm from splitting a value, unless it is a list in braces.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return commaEscapes.Replace(value)
}
