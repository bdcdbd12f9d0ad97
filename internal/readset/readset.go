// Package readset records what a render or a generator read, so that a commit
// wakes only the readers that it touches.
package readset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/flotilla-cd/flotilla/internal/intern"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Recorder is a Provider whose snapshots note every read. It gives one answer
// for each Ref, so that a reader never sees two commits.
type Recorder struct {
	provider source.Provider

	mu     sync.Mutex
	opened map[source.Ref]*recording
}

type recording struct {
	snapshot   *source.Snapshot
	err        error
	facts      map[source.Fact]source.Hash
	tolerances tolerances
}

// tolerances holds, by path, the tests that a file's new content is as good as the old.
type tolerances map[string][]func(content []byte) bool

// NewRecorder records the reads made through it.
func NewRecorder(provider source.Provider) *Recorder {
	return &Recorder{provider: provider, opened: map[source.Ref]*recording{}}
}

// Snapshot implements source.Provider.
func (r *Recorder) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened[ref] == nil {
		opened := &recording{facts: map[source.Fact]source.Hash{}, tolerances: tolerances{}}
		if opened.snapshot, opened.err = r.provider.Snapshot(ctx, ref); opened.err == nil {
			opened.snapshot = opened.snapshot.Observed(func(fact source.Fact, hash source.Hash) {
				r.mu.Lock()
				defer r.mu.Unlock()
				opened.facts[fact] = hash
			})
		}
		r.opened[ref] = opened
	}
	return r.opened[ref].snapshot, r.opened[ref].err
}

// Tolerate lets the reads hold although a file changes, as long as it passes every test that was given for it.
func (r *Recorder) Tolerate(ref source.Ref, name string, unchanged func(content []byte) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.opened[ref].tolerances[name] = append(r.opened[ref].tolerances[name], unchanged)
}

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

// Set is all that has been read so far.
func (r *Recorder) Set() *Set {
	r.mu.Lock()
	defer r.mu.Unlock()
	set := &Set{}
	for ref, opened := range r.opened {
		s := &sourceReads{ref: unique.Make(ref)}
		if len(opened.tolerances) > 0 {
			s.tolerances = opened.tolerances
		}
		if opened.err != nil {
			s.failure = opened.err.Error()
		} else {
			s.heldAt.Store(unique.Make(opened.snapshot.Version()))
		}
		for _, fact := range slices.SortedFunc(maps.Keys(opened.facts), compareFacts) {
			// Content and names imply presence.
			_, hasContent := opened.facts[source.Fact{Aspect: source.Content, Path: fact.Path}]
			_, hasNames := opened.facts[source.Fact{Aspect: source.Names, Path: fact.Path}]
			if fact.Aspect != source.Presence || (!hasContent && !hasNames) {
				s.reads = append(s.reads, read{intern.String(fact.Path), fact.Aspect, opened.facts[fact]})
			}
		}
		s.reads = slices.Clone(s.reads) // Without spare capacity, as it is kept for each app.
		set.sources = append(set.sources, s)
	}
	return set
}

func compareFacts(a, b source.Fact) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Aspect, b.Aspect))
}

// Holds reports whether every read would give the same answer now. A nil Set never holds.
func (s *Set) Holds(ctx context.Context, provider source.Provider) bool {
	return s != nil && !slices.ContainsFunc(s.sources, func(reads *sourceReads) bool { return !reads.hold(ctx, provider) })
}

func (s *sourceReads) hold(ctx context.Context, provider source.Provider) bool {
	snapshot, err := provider.Snapshot(ctx, s.ref.Value())
	if err != nil || s.failure != "" {
		return err != nil && err.Error() == s.failure
	}
	version := unique.Make(snapshot.Version())
	if version.Value() != "" && s.heldAt.Load() == version {
		return true
	}
	for _, r := range s.reads {
		if hash, err := snapshot.Hash(r.fact()); err != nil || (hash != r.hash && !s.tolerates(snapshot, r)) {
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
	return err == nil && !slices.ContainsFunc(tests, func(unchanged func([]byte) bool) bool { return !unchanged(content) })
}

// Refs lists the sources that were read.
func (s *Set) Refs() []source.Ref {
	if s == nil {
		return nil
	}
	refs := make([]source.Ref, len(s.sources))
	for i, reads := range s.sources {
		refs[i] = reads.ref.Value()
	}
	return refs
}

// Digest stands for the content that was read, whichever Refs led to it.
func (s *Set) Digest() string {
	return s.digest(func(aspect source.Aspect) bool { return aspect == source.Content || aspect == source.Revision })
}

// Fingerprint is a short digest that covers listings and lookups too. The Set may be nil.
func (s *Set) Fingerprint() string {
	return cmp.Or(s, &Set{}).digest(func(source.Aspect) bool { return true })[:32]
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
