package source

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"k8s.io/apimachinery/pkg/util/sets"
)

// packsAsGitSeesThem is a folder of objects, in which go-git finds the same packs as git does.
// Those that git maintenance names loose-HASH show as pack-HASH, the only name that go-git reads.
// One that has no index yet is hidden, since go-git would give up on all the others.
type packsAsGitSeesThem struct{ billy.Filesystem }

func (f packsAsGitSeesThem) ReadDir(dir string) ([]fs.FileInfo, error) {
	files, err := f.Filesystem.ReadDir(dir)
	names := sets.New[string]()
	for i, file := range files {
		if rest, isLoose := strings.CutPrefix(file.Name(), "loose-"); isLoose {
			files[i] = renamedFile{FileInfo: file, name: "pack-" + rest}
		}
		names.Insert(files[i].Name())
	}
	lacksIndex := func(file fs.FileInfo) bool {
		stem, isPack := strings.CutSuffix(file.Name(), ".pack")
		return isPack && !names.Has(stem+".idx")
	}
	return slices.DeleteFunc(files, lacksIndex), err
}

func (f packsAsGitSeesThem) Open(name string) (billy.File, error) {
	file, err := f.Filesystem.Open(name)
	rest, isPack := strings.CutPrefix(filepath.Base(name), "pack-")
	if isPack && errors.Is(err, fs.ErrNotExist) {
		return f.Filesystem.Open(filepath.Join(filepath.Dir(name), "loose-"+rest))
	}
	return file, err
}

type renamedFile struct {
	fs.FileInfo
	name string
}

func (f renamedFile) Name() string { return f.name }
