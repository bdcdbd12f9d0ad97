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
	number, rest, _ := strings.Cut(strings.TrimPrefix(path.Clean(absolute), mountPrefix), "/")
	mount, err = strconv.Atoi(number)
	if err != nil || mount < 0 || mount >= len(b.mounts) {
		return 0, "", b.fail(fmt.Errorf("a kustomization names a path that %w, ending in %s", source.ErrOutside, absolute))
	}
	return mount, path.Clean(rest), nil
}

// CleanedAbs follows links, and splits a path into its folder and its file's name, which is empty for a folder.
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
		return "", "", f.failUnlessAbsent(err)
	}

	resolved := path.Join(mountPoint(mount), name)
	if isDir {
		return filesys.ConfirmedDir(resolved), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(resolved)), path.Base(resolved), nil
}

func (f fileSystem) failUnlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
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

// ReadFile decrypts each file, and rewrites each kustomization, on its way to Kustomize.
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
	if err != nil {
		return nil, f.failUnlessAbsent(err)
	}
	data, err = f.build.decrypted(name, data)
	if err != nil {
		return nil, f.build.fail(err)
	}
	if !slices.Contains(kustomizationNames, path.Base(name)) {
		return data, nil
	}

	rewritten, err := f.build.rewrite(absolute, data)
	if err != nil {
		return nil, f.build.fail(fmt.Errorf("%s: %w", name, err))
	}
	return rewritten, nil
}
