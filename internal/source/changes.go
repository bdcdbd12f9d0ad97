package source

import (
	"errors"
	"path"
	"strings"
)

// maxChangedFacts bounds a diff. Past it, waking every reader is cheaper.
const maxChangedFacts = 500_000

// differ lists the Facts that differ between two snapshots. It skips subtrees
// with equal hashes, so its cost follows the change.
type differ struct {
	before, after *Snapshot
	facts         []Fact
}

func changedFacts(before, after *Snapshot) ([]Fact, error) {
	d := &differ{before: before, after: after}
	if before.revision != after.revision {
		d.add(Revision, "")
	}
	if before.lfsGaps() != after.lfsGaps() {
		d.add(LFSGaps, "")
	}
	if knownEqual(&before.root, &after.root) {
		return d.facts, nil
	}
	err := d.compare(".", &before.root, &after.root)
	return d.facts, err
}

func (d *differ) add(aspect Aspect, at string) {
	d.facts = append(d.facts, Fact{Aspect: aspect, Path: at})
}

// knownEqual is false of entries without hashes, which have to be looked into.
func knownEqual(before, after *entry) bool {
	return before != nil && after != nil && *before == *after && before.hash != Hash{}
}

func sameType(before, after *entry) bool {
	return before != nil && after != nil && before.Type() == after.Type()
}

func isDir(e *entry) bool { return e != nil && e.IsDir() }

// compare adds the Facts of a path that may have changed. It takes nil for a side on which the path is absent.
func (d *differ) compare(at string, before, after *entry) error {
	if len(d.facts) > maxChangedFacts || strings.Count(at, "/") > maxDepth {
		return errors.New("too many changes to list")
	}
	if !sameType(before, after) {
		d.add(Presence, at)
	}
	if before != nil {
		d.add(Subtree, at)
	}
	if before != nil && !before.IsDir() {
		d.add(Content, at)
	}

	oldEntries, err := listIfDir(d.before, at, before)
	if err != nil {
		return err
	}
	newEntries, err := listIfDir(d.after, at, after)
	if err != nil {
		return err
	}
	namesChanged, err := d.compareEntries(at, oldEntries, newEntries)
	if err != nil {
		return err
	}
	if isDir(before) && (namesChanged || !isDir(after)) {
		d.add(Names, at)
	}
	return nil
}

// compareEntries walks two sorted listings in step, and reports whether a name came, went or changed its type.
func (d *differ) compareEntries(dir string, oldEntries, newEntries []entry) (bool, error) {
	namesChanged := false
	for len(oldEntries) > 0 || len(newEntries) > 0 {
		name := firstName(oldEntries, newEntries)
		var before, after *entry
		before, oldEntries = takeNamed(oldEntries, name)
		after, newEntries = takeNamed(newEntries, name)

		if knownEqual(before, after) {
			continue
		}
		if !sameType(before, after) {
			namesChanged = true
		}
		if err := d.compare(path.Join(dir, name), before, after); err != nil {
			return false, err
		}
	}
	return namesChanged, nil
}

// firstName is the lowest name in two sorted listings, of which one may be empty.
func firstName(a, b []entry) string {
	switch {
	case len(a) == 0:
		return b[0].name
	case len(b) == 0:
		return a[0].name
	}
	return min(a[0].name, b[0].name)
}

// takeNamed takes the first entry off a listing if it has the name.
func takeNamed(entries []entry, name string) (taken *entry, rest []entry) {
	if len(entries) == 0 || entries[0].name != name {
		return nil, entries
	}
	return &entries[0], entries[1:]
}

func listIfDir(s *Snapshot, at string, e *entry) ([]entry, error) {
	if !isDir(e) {
		return nil, nil
	}
	return s.storage.list(at, *e)
}
