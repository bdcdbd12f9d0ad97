package readset

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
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
	// included holds reads that were recorded elsewhere.
	included []*sourceReads
}

// recording is what has been read of one Ref so far.
type recording struct {
	snapshot   *source.Snapshot
	err        error
	facts      map[source.Fact]source.Hash
	tolerances tolerances
}

// NewRecorder records the reads made through it.
func NewRecorder(provider source.Provider) *Recorder {
	return &Recorder{provider: provider, opened: map[source.Ref]*recording{}}
}

// Snapshot implements source.Provider.
func (r *Recorder) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	opened := r.opened[ref]
	if opened == nil {
		opened = r.open(ctx, ref)
		r.opened[ref] = opened
	}
	return opened.snapshot, opened.err
}

func (r *Recorder) open(ctx context.Context, ref source.Ref) *recording {
	opened := &recording{facts: map[source.Fact]source.Hash{}, tolerances: tolerances{}}
	snapshot, err := r.provider.Snapshot(ctx, ref)
	if err != nil {
		opened.err = err
		return opened
	}
	opened.snapshot = snapshot.Observed(func(fact source.Fact, hash source.Hash) {
		r.mu.Lock()
		defer r.mu.Unlock()
		opened.facts[fact] = hash
	})
	return opened
}

// Tolerate lets the reads hold although a file changes, as long as it passes every test that was given for it.
func (r *Recorder) Tolerate(ref source.Ref, name string, unchanged func(content []byte) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tests := r.opened[ref].tolerances
	tests[name] = append(tests[name], unchanged)
}

// Include adds what another reader read of one Ref. No tolerance of this Recorder applies to that.
func (r *Recorder) Include(other *Set, ref source.Ref) {
	if other == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reads := range other.sources {
		if reads.ref.Value() == ref {
			r.included = append(r.included, reads)
		}
	}
}

// Set is all that has been read so far.
func (r *Recorder) Set() *Set {
	r.mu.Lock()
	defer r.mu.Unlock()
	set := &Set{sources: slices.Clone(r.included)}
	for ref, opened := range r.opened {
		set.sources = append(set.sources, opened.compact(ref))
	}
	return set
}

// compact returns the recording in the small form that is kept for each app.
func (r *recording) compact(ref source.Ref) *sourceReads {
	s := &sourceReads{ref: unique.Make(ref)}
	if len(r.tolerances) > 0 {
		s.tolerances = r.tolerances
	}
	if r.err != nil {
		s.failure = r.err.Error()
	} else {
		s.heldAt.Store(unique.Make(r.snapshot.Version()))
	}

	var reads []read
	for _, fact := range slices.SortedFunc(maps.Keys(r.facts), compareFacts) {
		if !r.implies(fact) {
			reads = append(reads, read{path: intern.String(fact.Path), aspect: fact.Aspect, hash: r.facts[fact]})
		}
	}
	// The clone drops the spare capacity.
	s.reads = slices.Clone(reads)
	return s
}

// implies reports whether a Fact is the presence of a path whose content or names were read too.
func (r *recording) implies(fact source.Fact) bool {
	if fact.Aspect != source.Presence {
		return false
	}
	_, hasContent := r.facts[source.Fact{Aspect: source.Content, Path: fact.Path}]
	_, hasNames := r.facts[source.Fact{Aspect: source.Names, Path: fact.Path}]
	return hasContent || hasNames
}

func compareFacts(a, b source.Fact) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Aspect, b.Aspect))
}
