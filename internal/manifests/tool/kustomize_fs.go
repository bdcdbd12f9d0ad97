package tool

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/flotilla-cd/flotilla/internal/source"
)

// The prefix is one that no relative path in a repository would name by chance.
const mountPrefix = "/flotilla-source-"

func mountPoint(number int) string { return mountPrefix + strconv.Itoa(number) }

// fileSystem shows a build's mounts to Kustomize.
type fileSystem struct {
	// A build calls no method but those below.
	filesys.FileSystem
	build *build
}

// locate splits an absolute path into its mount and the path there.
func (b *build) locate(absolute string) (mount int, name string, err error) {
	first, rest, _ := strings.Cut(strings.TrimPrefix(path.Clean(absolute), mountPrefix), "/")
	if mount, err = strconv.Atoi(first); err != nil || mount < 0 || mount >= len(b.mounts) {
		return 0, "", b.fail(fmt.Errorf("a kustomization names a path that %w, ending in %s", source.ErrOutside, absolute))
	}
	return mount, path.Clean(rest), nil
}

func (f fileSystem) CleanedAbs(absolute string) (filesys.ConfirmedDir, string, error) {
	if _, served := f.build.served[absolute]; served {
		return filesys.ConfirmedDir(path.Dir(absolute)), path.Base(absolute), nil
	}
	mount, name, err := f.build.locate(absolute)
	if err != nil {
		return "", "", err
	}
	name, isDir, err := f.build.mounts[mount].resolve(name)
	if err != nil {
		return "", "", f.note(err)
	}
	if absolute = path.Join(mountPoint(mount), name); isDir {
		return filesys.ConfirmedDir(absolute), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(absolute)), path.Base(absolute), nil
}

func (f fileSystem) note(err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.build.fail(err)
}

func (f fileSystem) Exists(absolute string) bool {
	_, _, err := f.CleanedAbs(absolute)
	return err == nil
}

func (f fileSystem) IsDir(absolute string) bool {
	_, file, err := f.CleanedAbs(absolute)
	return err == nil && file == ""
}

func (f fileSystem) ReadFile(absolute string) ([]byte, error) {
	if data, served := f.build.served[absolute]; served {
		return data, nil
	}
	if f.IsDir(absolute) {
		return nil, fmt.Errorf("'%s' is a directory", absolute)
	}
	mount, name, err := f.build.locate(absolute)
	if err != nil {
		return nil, err
	}
	data, err := f.build.mounts[mount].readByType(name)
	if err == nil && slices.Contains(kustomizationNames, path.Base(name)) {
		if data, err = f.build.rewrite(absolute, data); err != nil {
			return nil, f.build.fail(fmt.Errorf("%s: %w", name, err))
		}
	}
	return data, f.note(err)
}
