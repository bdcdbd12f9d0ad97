package live

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	// maxReadsAhead is for all the apps of a cluster together. If more objects are wanted, the lists bring them sooner.
	maxReadsAhead = 200
	readsAtOnce   = 4
)

// ReadAhead spares an app the wait for the first lists of its kinds, by asking the API server for single objects. A key with
// no name stands for those of a namespace. Call it after Watch. It does nothing unless every named object exists and is the app's.
//
// For the rest of the pass Watch gives nil for those kinds, although no other object of them is known. The app is woken once they are.
func (v *View) ReadAhead(ctx context.Context, keys []resource.Key) {
	reads := v.reserveReads(keys)
	if len(reads) == 0 {
		return
	}
	found := parallel.Map(readsAtOnce, reads, func(read singleRead) readResult { return v.readSingle(ctx, read) })
	for _, result := range found {
		if !result.isUsable {
			return
		}
	}

	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	v.readAhead = sets.New[*kindCache]()
	for i, read := range reads {
		for _, object := range found[i].objects {
			read.shard.wrote(object, v)
		}
		v.readAhead.Insert(read.shard.kind)
	}
}

// HasReadAhead reports whether this pass may not know of all the objects that are marked as the app's.
func (v *View) HasReadAhead() bool {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	return len(v.readAhead) > 0
}

type singleRead struct {
	key   resource.Key
	shard *shard
}

type readResult struct {
	objects  []*Object
	isUsable bool
}

// reserveReads picks the keys whose kinds have yet to be listed. It gives none if they are too many.
func (v *View) reserveReads(keys []resource.Key) []singleRead {
	c := v.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	var reads []singleRead
	for _, key := range keys {
		kind := c.kinds[key.GroupKind()]
		if kind == nil || !errors.Is(kind.watchError(), ErrPending) {
			continue
		}
		s := kind.shardFor(key.Namespace)
		if s == nil {
			return nil
		}
		reads = append(reads, singleRead{key: key, shard: s})
	}
	if c.readsAhead+len(reads) > maxReadsAhead {
		return nil
	}
	c.readsAhead += len(reads)
	return reads
}

// readSingle reports no error, because the app then only waits for the watch, which has its own say.
func (v *View) readSingle(ctx context.Context, read singleRead) readResult {
	at := read.shard.kind.at
	whole, err := v.Fetch(ctx, read.key, at.Version)
	if err != nil || whole == nil {
		return readResult{}
	}
	if read.key.Name != "" {
		object := read.shard.reduce(whole)
		return readResult{objects: []*Object{object}, isUsable: object.Marker.Owner() == v.instance}
	}

	result := readResult{isUsable: true}
	for _, item := range itemsOf(whole, at) {
		result.objects = append(result.objects, read.shard.reduce(item))
	}
	return result
}
