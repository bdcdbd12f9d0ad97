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
	"github.com/flotilla-cd/flotilla/internal/decrypt"
	"github.com/flotilla-cd/flotilla/internal/document"
)

const skipMarker = "+argocd:skip-file-rendering"

// directory renders a folder of YAML, JSON and Jsonnet files.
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
		if path.Ext(name) != ".jsonnet" {
			size += int64(len(text))
		}
		if f.MaxDirectoryBytes > 0 && size > f.MaxDirectoryBytes {
			return nil, fmt.Errorf("the manifests in %s exceed the size limit of %d bytes: "+
				"split the app, or raise --max-combined-directory-manifests-size", f.dir, f.MaxDirectoryBytes)
		}

		found, err := f.renderFile(name, text, options)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (f *folder) renderFile(name string, text []byte, options *v1alpha1.ApplicationSourceDirectory) ([]Object, error) {
	if bytes.Contains(text, []byte(skipMarker)) {
		return nil, nil
	}
	extension := path.Ext(name)
	if extension == ".jsonnet" {
		return f.jsonnet(name, options.Jsonnet)
	}
	// Other encrypted YAML, such as a chart's values, is passed over below, and needs no key.
	isEncryptedManifest := decrypt.HoldsCiphertext(text) && resemblesManifest(name, text)
	if extension == ".json" || isEncryptedManifest {
		var err error
		text, err = f.decrypted(name, text)
		if err != nil {
			return nil, err
		}
	}
	if extension == ".json" {
		return jsonManifest(name, text)
	}
	return f.yamlManifests(name, text)
}

func (f *folder) selectFiles(options *v1alpha1.ApplicationSourceDirectory) ([]string, error) {
	include, includeErr := glob.Compile(cmp.Or(options.Include, "*"))
	// No relative path matches "/", so by default nothing is excluded.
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
		if err != nil {
			return err
		}
		if entry.IsDir() {
			if name != f.dir && !options.Recurse {
				return fs.SkipDir
			}
			return nil
		}

		relative := strings.TrimPrefix(name, f.dir+"/")
		selected := slices.Contains(extensions, path.Ext(name)) && include.Match(relative) && !exclude.Match(relative)
		if selected && !f.isLinkToNoFile(name, entry) {
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

// isLinkToNoFile reports whether an entry is a link to a folder, or a dangling one.
func (f *folder) isLinkToNoFile(name string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return false
	}
	_, isDir, err := f.files.resolve(name)
	return isDir || errors.Is(err, fs.ErrNotExist)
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
	if err == nil {
		return objects, nil
	}
	if len(objects) > 0 || errors.Is(err, document.ErrAliases) {
		return nil, err
	}
	if resemblesManifest(name, text) {
		return nil, fmt.Errorf("%w: mend the manifest, or if it is none, leave it out with directory.exclude", err)
	}
	if _, isValidYAML := errors.AsType[notObjectError](err); !isValidYAML {
		f.warn("a file that is neither valid YAML nor like a manifest was ignored: %v", err)
	}
	return nil, nil
}
