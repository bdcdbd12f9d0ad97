package tool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

const skipMarker = "+argocd:skip-file-rendering"

func (f *folder) directory() ([]Object, error) {
	options := cmp.Or(f.spec.Directory, &v1alpha1.ApplicationSourceDirectory{})
	names, err := f.selectFiles(options)
	if err != nil {
		return nil, err
	}
	var objects []Object
	var size int64
	for _, name := range names {
		text, err := f.files.text(name)
		if err != nil {
			return nil, err
		}
		isJsonnet := path.Ext(name) == ".jsonnet"
		if !isJsonnet {
			size += int64(len(text))
		}
		var found []Object
		switch {
		case size > f.MaxDirectoryBytes && f.MaxDirectoryBytes > 0:
			err = fmt.Errorf("the manifests in %s exceed the size limit of %d bytes: split the app, or raise --max-combined-directory-manifests-size",
				f.dir, f.MaxDirectoryBytes)
		case bytes.Contains(text, []byte(skipMarker)):
		case isJsonnet:
			found, err = f.jsonnet(name, options.Jsonnet)
		case path.Ext(name) == ".json":
			found, err = jsonManifest(name, text)
		default:
			found, err = f.yamlManifests(name, text)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (f *folder) selectFiles(options *v1alpha1.ApplicationSourceDirectory) ([]string, error) {
	include, includeErr := glob.Compile(cmp.Or(options.Include, "*"))
	exclude, excludeErr := glob.Compile(cmp.Or(options.Exclude, "/"))
	if err := errors.Join(includeErr, excludeErr); err != nil {
		return nil, fmt.Errorf("correct the glob in directory.include or directory.exclude: %w", err)
	}
	extensions := []string{".yaml", ".yml", ".json"}
	if f.Tools.JsonnetEnabled {
		extensions = append(extensions, ".jsonnet")
	}
	var names []string
	err := fs.WalkDir(f.files, f.dir, func(name string, entry fs.DirEntry, err error) error {
		relative := strings.TrimPrefix(name, f.dir+"/")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != f.dir && !options.Recurse:
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains(extensions, path.Ext(name)) || exclude.Match(relative) || !include.Match(relative):
			return nil
		case entry.Type()&fs.ModeSymlink != 0:
			if _, isDir, err := f.files.resolve(name); isDir || errors.Is(err, fs.ErrNotExist) {
				return nil
			}
		}
		names = append(names, name)
		return nil
	})
	return names, err
}

func jsonManifest(name string, text []byte) ([]Object, error) {
	data, err := document.JSON(name, text)
	if err != nil {
		return nil, err
	}
	objects, err := unpack(name, data)
	if err != nil {
		return nil, fmt.Errorf("%w: if it is none, leave it out with directory.exclude", err)
	}
	return objects, nil
}

// yamlManifests passes over a file that is plainly something else, such as a chart's values.
func (f *folder) yamlManifests(name string, text []byte) ([]Object, error) {
	objects, err := ParseObjects(name, text)
	lacks := func(word string) bool { return !bytes.Contains(text, []byte(word)) }
	if err == nil || len(objects) > 0 || errors.Is(err, document.ErrAliases) ||
		!slices.ContainsFunc([]string{"apiVersion:", "kind:", "metadata:"}, lacks) {
		return objects, err
	}
	if _, isOther := errors.AsType[notObjectError](err); !isOther {
		f.warn("a file that is neither valid YAML nor like a manifest was ignored: %v", err)
	}
	return nil, nil
}
