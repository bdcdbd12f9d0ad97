package source

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// committable is a folder as git add -A would commit it: without ignored files and empty folders,
// and with the files that a sparse checkout leaves off the disk.
type committable struct {
	*folder
	clone *clone
	// inside is the folder's path from the top of the checkout. The maps' paths are from there too.
	inside  string
	ignored ignoreRules
	// tracked holds the files in git's index and their folders, which no ignore rule affects.
	tracked map[string]bool
	// indexed holds the files' entries, as they were at indexWritten.
	indexed      map[string]*index.Entry
	indexWritten time.Time
	// skippedFiles are those that git takes from its index, whatever the disk has. skippedIn lists them and their folders, by folder.
	skippedFiles map[string]*index.Entry
	skippedIn    map[string]map[string]entry
	// kept holds the listings, each of which costs a look into every folder that it names.
	kept listingCache
	// onDisk holds files by path, and blobs holds those of any commit by hash.
	onDisk contentCache[string]
	blobs  contentCache[plumbing.Hash]
}

func newCommittable(working *folder, repository *clone, dir string) (*committable, error) {
	inside, err := pathFrom(repository.top, dir)
	if err != nil {
		return nil, err
	}
	// The time is taken first, so that it is never later than what is read.
	var indexWritten time.Time
	if info, err := os.Stat(filepath.Join(repository.gitDir, "index")); err == nil {
		indexWritten = info.ModTime()
	}
	files, err := repository.indexedFiles()
	if err != nil {
		return nil, err
	}

	c := &committable{
		folder:       working,
		clone:        repository,
		inside:       inside,
		ignored:      ignoreRules{clone: repository},
		indexed:      make(map[string]*index.Entry, len(files)),
		indexWritten: indexWritten,
		tracked:      map[string]bool{},
		skippedFiles: map[string]*index.Entry{},
		skippedIn:    map[string]map[string]entry{},
	}
	for _, file := range files {
		if !fs.ValidPath(file.Name) {
			continue
		}
		c.indexed[file.Name] = file
		for name := file.Name; name != "." && !c.tracked[name]; name = path.Dir(name) {
			c.tracked[name] = true
		}
		if file.SkipWorktree {
			c.addSkipped(file)
		}
	}
	return c, nil
}

func (c *committable) addSkipped(file *index.Entry) {
	c.skippedFiles[file.Name] = file
	if file.Mode == filemode.Submodule {
		return
	}
	mode := entryModes[file.Mode]
	for name := file.Name; name != "."; name = path.Dir(name) {
		dir := path.Dir(name)
		if c.skippedIn[dir] == nil {
			c.skippedIn[dir] = map[string]entry{}
		}
		c.skippedIn[dir][path.Base(name)] = entry{name: path.Base(name), mode: mode}
		mode = fs.ModeDir
	}
}

// pathFrom returns the path of dir below top, although either may be reached through links.
func pathFrom(top, dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	realDir, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return "", err
	}
	realTop, err := filepath.EvalSymlinks(top)
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(realTop, realDir)
	return filepath.ToSlash(relative), err
}

func (c *committable) list(at string, dir entry) ([]entry, error) {
	return c.kept.get(at, func() ([]entry, error) {
		skipped := c.skippedIn[path.Join(c.inside, at)]
		entries := slices.Collect(maps.Values(skipped))
		if len(skipped) == 0 || c.hasFolder(at) {
			onDisk, err := c.folder.list(at, dir)
			if err != nil {
				return nil, err
			}
			for _, e := range onDisk {
				_, isSkipped := skipped[e.name]
				if !isSkipped && !c.leavesOut(path.Join(at, e.name), e) {
					entries = append(entries, e)
				}
			}
		}
		slices.SortFunc(entries, byName)
		return entries, nil
	})
}

// hasFolder is true after a failed look too, so that the listing reports the failure.
func (c *committable) hasFolder(at string) bool {
	_, err := c.root.Lstat(at)
	return !errors.Is(err, fs.ErrNotExist)
}

func (c *committable) read(at string, file entry) ([]byte, error) {
	if skipped := c.skippedFiles[path.Join(c.inside, at)]; skipped != nil {
		return c.blob(skipped.Hash)
	}
	if content, isKnown := c.unchanged(at); isKnown {
		return content, nil
	}
	return c.onDisk.get(at, func() ([]byte, error) { return c.folder.read(at, file) })
}

// unchanged gives the content of a file that is as the index has it, if that has been read from a commit.
func (c *committable) unchanged(at string) (content []byte, isKnown bool) {
	file := c.indexed[path.Join(c.inside, at)]
	onDisk, isListed := c.stamps.Load(at)
	if file == nil || !isListed || !onDisk.(stamp).provesSame(file, c.indexWritten) {
		return nil, false
	}
	content, isKnown = c.blobs.find(file.Hash)
	// Git LFS and other line ends make a file differ from its blob.
	return content, isKnown && len(content) == int(file.Size)
}

func (c *committable) blob(hash plumbing.Hash) ([]byte, error) {
	return c.blobs.get(hash, func() ([]byte, error) { return c.clone.blob(hash, c.maxBytes) })
}

func (c *committable) leavesOut(at string, e entry) bool {
	name := path.Join(c.inside, at)
	if !c.tracked[name] && c.ignored.matches(name, e.IsDir()) {
		return true
	}
	if !e.IsDir() {
		return false
	}

	children, err := c.folder.list(at, e)
	if err != nil {
		// The folder stays, so that its reader gets the error.
		return false
	}
	for _, child := range children {
		if !c.leavesOut(path.Join(at, child.name), child) {
			return false
		}
	}
	return true
}
