package source

import "strings"

// presenceOf starts with a 1, so that a plain file's is not the zero Hash of an absent path.
func presenceOf(e entry) Hash { return Hash{1, typeByte(e)} }

// contentOf tells a link from a file that holds the same bytes.
func contentOf(e entry) Hash {
	hash := e.hash
	hash[0] ^= typeByte(e)
	return hash
}

func namesOf(entries []entry) Hash {
	var listing []byte
	for _, e := range entries {
		listing = append(listing, e.name...)
		listing = append(listing, 0, typeByte(e))
	}
	return hashOf(listing)
}

// Hash is the present value of a Fact.
func (s *Snapshot) Hash(fact Fact) (Hash, error) {
	if fact.Aspect == Revision {
		return hashOf([]byte(s.revision)), nil
	}
	if fact.Aspect == LFS {
		return s.lfsHash(), nil
	}
	if fact.Aspect == LFSGaps {
		return s.lfsGaps(), nil
	}
	found, exists, err := s.lookup(fact.Path)
	if !exists {
		return Hash{}, err
	}

	switch {
	case fact.Aspect == Presence:
		return presenceOf(found), nil
	case fact.Aspect == Subtree:
		return s.subtreeHash(fact.Path, found)
	case fact.Aspect == Names && found.IsDir():
		entries, err := s.storage.list(fact.Path, found)
		return namesOf(entries), err
	case fact.Aspect == Names || found.IsDir():
		// A file has no names, and a directory no content.
		return Hash{}, nil
	case found.hash == Hash{}:
		data, err := s.storage.read(fact.Path, found)
		found.hash = hashOf(data)
		return contentOf(found), err
	}
	return contentOf(found), nil
}

// lookup finds a clean path without following links.
func (s *Snapshot) lookup(name string) (entry, bool, error) {
	at := "."
	current := s.root
	end := -1
	for part := range strings.SplitSeq(name, "/") {
		end += len("/") + len(part)
		if part == "." {
			continue
		}
		next, exists, err := s.child(at, current, part)
		if !exists {
			return entry{}, false, err
		}
		at = name[:end]
		current = next
	}
	return current, true, nil
}

// typeByte is the top byte of an entry's mode, which tells a file, a directory and a link apart.
func typeByte(e entry) byte { return byte(e.Type() >> 24) }
