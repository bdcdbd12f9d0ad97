package fleet

import (
	"context"

	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Paths is the index from a path in a repository to the apps and parents that read it.
type Paths struct {
	sources  source.Provider
	index    *readset.Index[reader]
	refusals *refusals
}

func newPaths(sources source.Provider) *Paths {
	return &Paths{
		sources:  sources,
		index:    readset.NewIndex[reader](),
		refusals: &refusals{apps: map[Name]*watchedRefusal{}},
	}
}

// InUse reports whether any app or parent reads a source.
func (p *Paths) InUse(ref source.Ref) bool { return p.index.InUse(ref) }

// record replaces what a reader read. It returns false if a commit has changed some of that already.
func (p *Paths) record(ctx context.Context, r reader, reads *readset.Set) bool {
	if reads == nil {
		p.forget(r)
		return true
	}
	// The reads are indexed first, so that a commit either finds them or is found by the check.
	p.index.Put(r, reads)
	return reads.IsCurrent(ctx, p.sources)
}

func (p *Paths) forget(r reader) { p.index.Delete(r) }

func (p *Paths) forgetApp(name Name) {
	p.forget(appReader(name))
	p.forget(reader{role: roleOperation, name: name})
	p.refusals.forget(name)
}

// touched may list an app twice, if it runs a pinned commit and what git says of it is refused.
func (p *Paths) touched(ctx context.Context, change source.Change) []reader {
	return append(p.index.Touched(change), p.refusals.touched(ctx, change)...)
}
