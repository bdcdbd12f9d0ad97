package source

import (
	"errors"
	"io/fs"
	"path"
	"strings"
)

// maxChangedFacts bounds a diff. Past it, waking every reader is cheaper.
const maxChangedFacts = 500_000

func presenceOf(e entry) Hash { return Hash{1, byte(e.Type() >> 24)} }

func contentOf(e entry) Hash {
	hash := e.hash
	hash[0] ^= byte(e.Type() >> 24)
	return hash
}

func namesOf(entries []entry) Hash {
	var listing []byte
	for _, e := range entries {
		listing = append(append(listing, e.name...), 0, byte(e.Type()>>24))
	}
	return hashOf(listing)
}

// Hash is the present value of a Fact.
func (s *Snapshot) Hash(fact Fact) (Hash, error) {
	if fact.Aspect == Revision {
		return hashOf([]byte(s.revision)), nil
	}
	at := fact.Path
	found, exists, err := s.lookup(at)
	if !exists {
		return Hash{}, err
	}
	switch {
	case fact.Aspect == Presence:
		return presenceOf(found), nil
	case found.IsDir() != (fact.Aspect == Names):
		return Hash{}, nil
	case fact.Aspect == Names:
		entries, err := s.storage.list(at, found)
		return namesOf(entries), err
	case found.hash == Hash{}:
		data, err := s.storage.read(at, found)
		found.hash = hashOf(data)
		return contentOf(found), err
	}
	return contentOf(found), nil
}

// lookup finds a path without following links.
func (s *Snapshot) lookup(name string) (found entry, exists bool, err error) {
	at, found := ".", s.root
	for part := range strings.SplitSeq(name, "/") {
		if part == "." {
			continue
		}
		if found, exists, err = s.child(at, found, part); !exists {
			return entry{}, false, err
		}
		at = path.Join(at, part)
	}
	return found, true, nil
}

// differ lists the Facts that differ between two snapshots. It skips subtrees
// with equal hashes, so its cost follows the change.
type differ struct {
	before, after *Snapshot
	facts         []Fact
}

func changedFacts(before, after *Snapshot) ([]Fact, error) {
	d := &differ{before: before, after: after}
	if before.revision != after.revision {
		d.facts = append(d.facts, Fact{Aspect: Revision})
	}
	err := d.compare(".", &before.root, &after.root)
	return d.facts, err
}

// compare takes nil for a side on which the path is absent.
func (d *differ) compare(at string, before, after *entry) error {
	if before != nil && after != nil && before.mode == after.mode && before.hash == after.hash && before.hash != (Hash{}) {
		return nil
	}
	if len(d.facts) > maxChangedFacts || strings.Count(at, "/") > maxDepth {
		return errors.New("too many changes to list")
	}
	if before == nil || after == nil || before.Type() != after.Type() {
		d.facts = append(d.facts, Fact{Presence, at})
	}
	if before != nil && before.Type() != fs.ModeDir {
		d.facts = append(d.facts, Fact{Content, at})
	}
	old, err := listIfDir(d.before, at, before)
	if err != nil {
		return err
	}
	current, err := listIfDir(d.after, at, after)
	if err != nil {
		return err
	}
	renamed := after == nil || !after.IsDir()
	for len(old)+len(current) > 0 {
		var a, b *entry
		var name string
		if len(current) == 0 || (len(old) > 0 && old[0].name <= current[0].name) {
			a, old, name = &old[0], old[1:], old[0].name
		}
		if len(current) > 0 && (a == nil || current[0].name == name) {
			b, current, name = &current[0], current[1:], current[0].name
		}
		renamed = renamed || a == nil || b == nil || a.Type() != b.Type()
		if a != nil && b != nil && *a == *b && a.hash != (Hash{}) {
			continue
		}
		if err := d.compare(path.Join(at, name), a, b); err != nil {
			return err
		}
	}
	if renamed && before != nil && before.IsDir() {
		d.facts = append(d.facts, Fact{Names, at})
	}
	return nil
}

func listIfDir(s *Snapshot, at string, e *entry) ([]entry, error) {
	if e == nil || !e.IsDir() {
		return nil, nil
	}
	return s.storage.list(at, *e)
}
