package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// OpenFolder reads a local folder as it is.
func OpenFolder(dir string, limits Limits) (*Snapshot, error) {
	opened, err := openFolder(dir, limits)
	if err != nil {
		return nil, err
	}
	return newSnapshot(opened, Hash{}, "HEAD"), nil
}

func openFolder(dir string, limits Limits) (*folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &folder{root: root, maxBytes: limits.FileBytes}, nil
}

// WithFolders reads some repositories, at every revision, from local folders,
// and asks next for the rest. The map is by URL.
func WithFolders(folders map[string]*Snapshot, next Provider) Provider {
	p := &folderProvider{folders: map[string]*Snapshot{}, next: next}
	for url, local := range folders {
		p.folders[settings.RepositoryName(url)] = local
	}
	return p
}

type folderProvider struct {
	folders map[string]*Snapshot
	next    Provider
}

func (p *folderProvider) Snapshot(ctx context.Context, ref Ref) (*Snapshot, error) {
	if local := p.folders[settings.RepositoryName(ref.URL)]; local != nil && !ref.File {
		return newSnapshot(local.storage, Hash{}, cmp.Or(ref.Revision, "HEAD")), nil
	}
	return p.next.Snapshot(ctx, ref)
}

// folder is the storage of a local folder. It cannot read outside it.
type folder struct {
	root     *os.Root
	maxBytes int64
	listings listingCache
	// stamps holds the stamp of each file that has been listed, by path.
	stamps sync.Map
}

func (f *folder) list(at string, _ entry) ([]entry, error) {
	return f.listings.get(at, func() ([]entry, error) { return f.readDir(at) })
}

func (f *folder) readDir(at string) ([]entry, error) {
	found, err := fs.ReadDir(f.root.FS(), at)
	if err != nil {
		return nil, vanished(err)
	}
	var entries []entry
	for _, e := range found {
		// Git holds neither its own folder nor sockets and devices.
		if e.Name() != ".git" && e.Type()&^(fs.ModeDir|fs.ModeSymlink) == 0 {
			entries = append(entries, entry{name: e.Name(), mode: f.lookAt(at, e)})
		}
	}
	return entries, nil
}

// lookAt notes a file's stamp. It gives the mode that git would keep: the type, and whether the owner may run a file.
func (f *folder) lookAt(dir string, e fs.DirEntry) fs.FileMode {
	if !e.Type().IsRegular() {
		return e.Type()
	}
	info, err := e.Info()
	if err != nil {
		return 0
	}
	f.stamps.Store(path.Join(dir, e.Name()), stampOnDisk(info))
	if info.Mode()&0o100 != 0 {
		return executable
	}
	return 0
}

func (f *folder) read(at string, file entry) ([]byte, error) {
	if file.mode&fs.ModeSymlink != 0 {
		target, err := f.root.Readlink(at)
		return []byte(target), vanished(err)
	}
	// Without the flag, Go sets and clears it with four system calls for each file.
	opened, err := f.root.OpenFile(at, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, vanished(err)
	}
	defer opened.Close()
	return io.ReadAll(limit(opened, f.maxBytes, flagFileSize))
}

// vanished keeps a path that was listed a moment ago from passing as known to be absent.
func vanished(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("was removed while it was being read")
	}
	return err
}
