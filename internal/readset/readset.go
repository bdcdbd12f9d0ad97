// Package readset records what a render or a generator read, so that a commit
// wakes only the readers that it touches.
package readset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"unique"

	"github.com/flotilla-cd/flotilla/internal/source"
)

// tolerances holds, by path, the tests that a file's new content is as good as the old.
type tolerances map[string][]func(content []byte) bool

// Set is what was read. It is immutable, and holds no snapshot.
type Set struct {
	sources []*sourceReads
}

type sourceReads struct {
	ref unique.Handle[source.Ref]
	// failure is the error that the Ref gave, if any.
	failure    string
	reads      []read
	tolerances tolerances
	// heldAt is the version of the last snapshot for which the reads held.
	heldAt atomic.Value
}

type read struct {
	path   string
	aspect source.Aspect
	hash   source.Hash
}

func (r read) fact() source.Fact { return source.Fact{Aspect: r.aspect, Path: r.path} }

// IsCurrent reports whether every read would give the same answer now. A nil Set never holds.
func (s *Set) IsCurrent(ctx context.Context, provider source.Provider) bool {
	if s == nil {
		return false
	}
	for _, reads := range s.sources {
		if !reads.hold(ctx, provider) {
			return false
		}
	}
	return true
}

func (s *sourceReads) hold(ctx context.Context, provider source.Provider) bool {
	snapshot, err := provider.Snapshot(ctx, s.ref.Value())
	if errors.Is(err, source.ErrNotFetched) {
		// A source that is no longer fetched has not changed. Its reads are compared once it is fetched again.
		return true
	}
	if err != nil {
		return err.Error() == s.failure
	}
	if s.failure != "" {
		return false
	}

	version := unique.Make(snapshot.Version())
	if version.Value() != "" && s.heldAt.Load() == version {
		return true
	}
	for _, r := range s.reads {
		hash, err := snapshot.Hash(r.fact())
		if err != nil {
			return false
		}
		if hash != r.hash && !s.tolerates(snapshot, r) {
			return false
		}
	}
	s.heldAt.Store(version)
	return true
}

func (s *sourceReads) tolerates(snapshot *source.Snapshot, r read) bool {
	tests := s.tolerances[r.path]
	if r.aspect != source.Content || len(tests) == 0 {
		return false
	}
	content, err := snapshot.ReadFile(r.path)
	if err != nil {
		return false
	}
	for _, unchanged := range tests {
		if !unchanged(content) {
			return false
		}
	}
	return true
}

// Refs lists the sources that were read.
func (s *Set) Refs() []source.Ref {
	if s == nil {
		return nil
	}
	refs := make([]source.Ref, 0, len(s.sources))
	seen := map[unique.Handle[source.Ref]]bool{}
	for _, reads := range s.sources {
		if !seen[reads.ref] {
			seen[reads.ref] = true
			refs = append(refs, reads.ref.Value())
		}
	}
	return refs
}

// OpenedAny reports whether some source answered.
func (s *Set) OpenedAny() bool {
	return slices.ContainsFunc(s.sources, func(reads *sourceReads) bool { return reads.failure == "" })
}

// Digest stands for the content that was read, whichever Refs led to it.
func (s *Set) Digest() string {
	return s.digest(func(aspect source.Aspect) bool { return aspect != source.Presence && aspect != source.Names })
}

// Fingerprint is a short digest that covers listings and lookups too. The Set may be nil.
func (s *Set) Fingerprint() string {
	if s == nil {
		s = &Set{}
	}
	digest := s.digest(func(source.Aspect) bool { return true })
	return digest[:32]
}

// FingerprintOf is Fingerprint for what was read from one repository.
func (s *Set) FingerprintOf(url string) string {
	if s == nil {
		return s.Fingerprint()
	}
	isOther := func(reads *sourceReads) bool { return reads.ref.Value().URL != url }
	part := &Set{sources: slices.DeleteFunc(slices.Clone(s.sources), isOther)}
	return part.Fingerprint()
}

func (s *Set) digest(covers func(source.Aspect) bool) string {
	var parts []string
	for _, reads := range s.sources {
		sum := sha256.New()
		for _, r := range reads.reads {
			if covers(r.aspect) {
				_, _ = fmt.Fprintf(sum, "%q%s", r.path, r.hash[:])
			}
		}
		parts = append(parts, string(sum.Sum(nil)))
	}
	slices.Sort(parts)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, parts)))
}

// Union has the reads of both sets, either of which may be nil.
func Union(a, b *Set) *Set {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &Set{sources: slices.Concat(a.sources, b.sources)}
}
