package forecast

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// mayMoveIntoRefused reports whether the controller would count the change as one to a refused app.
func (c *comparison) mayMoveIntoRefused(ctx context.Context, n *node, fetched refsByRepository) bool {
	olderSources := fetchedSources{all: c.before.World.Sources, fetched: fetched}
	newerSources := fetchedSources{all: c.after.World.Sources, fetched: fetched}
	after := desired.ReadsOfRefused(ctx, n.app(), c.after.World.Settings, c.after.World.Projects, newerSources)
	if after.LacksAllFolders {
		return false
	}
	older := c.before.nodes[n.key]
	if older == nil || !reflect.DeepEqual(older.app().Spec.AllSources(), n.app().Spec.AllSources()) {
		return true
	}
	if after.HidesFiles {
		return anyFileDiffers(ctx, after.Reads.Refs(), olderSources, newerSources)
	}
	// The newer rules serve for both sides, so that only the files can differ.
	before := desired.ReadsOfRefused(ctx, n.app(), c.after.World.Settings, c.after.World.Projects, olderSources)
	return before.Reads.Fingerprint() != after.Reads.Fingerprint()
}

// anyFileDiffers goes by content, because files that are yet to be committed have no revision.
func anyFileDiffers(ctx context.Context, refs []source.Ref, before, after source.Provider) bool {
	for _, ref := range refs {
		if hashOfAllFiles(ctx, before, ref) != hashOfAllFiles(ctx, after, ref) {
			return true
		}
	}
	return false
}

// hashOfAllFiles is zero for a source that cannot be read.
func hashOfAllFiles(ctx context.Context, sources source.Provider, ref source.Ref) source.Hash {
	snapshot, err := sources.Snapshot(ctx, ref)
	if err != nil {
		return source.Hash{}
	}
	hash, err := snapshot.Hash(source.Fact{Aspect: source.Subtree, Path: "."})
	if err != nil {
		return source.Hash{}
	}
	return hash
}

type refsByRepository map[string]sets.Set[source.Ref]

// fetchedRefs lists what the controller fetches for the admitted apps, the sets and the sources of either side.
func (c *comparison) fetchedRefs() refsByRepository {
	fetched := refsByRepository{}
	for _, n := range append(c.before.sorted(), c.after.sorted()...) {
		for _, ref := range n.fetchedRefs() {
			repository := settings.RepositoryName(ref.URL)
			if fetched[repository] == nil {
				fetched[repository] = sets.New[source.Ref]()
			}
			fetched[repository].Insert(ref)
		}
	}
	return fetched
}

func (n *node) fetchedRefs() []source.Ref {
	refs := n.request.Refs()
	if n.result != nil {
		refs = append(refs, n.result.Reads.Refs()...)
	}
	if n.generated != nil {
		refs = append(refs, n.generated.Reads.Refs()...)
	}
	return refs
}

// fetchedSources stands in for Hub.AlreadyFetched. It keeps a refused app from reading a revision that nobody else reads.
type fetchedSources struct {
	all     source.Provider
	fetched refsByRepository
}

func (f fetchedSources) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	for other := range f.fetched[settings.RepositoryName(ref.URL)] {
		snapshot, err := f.all.Snapshot(ctx, other)
		if err == nil && ref.NamesSameContent(other, snapshot.DefaultBranches()) {
			return snapshot, nil
		}
	}
	return nil, source.ErrNotFetched
}
