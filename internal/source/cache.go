package source

import (
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"k8s.io/utils/lru"
)

const (
	treeCacheBytes = 12 << 20
	fileCacheBytes = 12 << 20
	// maxCachedFiles holds what many apps share. A small file that one app reads is quickly read from its pack again.
	maxCachedFiles = 2048
)

// objectCaches keep decoded git trees and files, within one budget for all repositories.
type objectCaches struct{ trees, files *objectCache }

func newObjectCaches() *objectCaches {
	return &objectCaches{trees: newObjectCache(treeCacheBytes, 0), files: newObjectCache(fileCacheBytes, maxCachedFiles)}
}

type objectCache struct {
	maxBytes int

	mu    sync.Mutex
	items *lru.Cache
	bytes int
}

// cacheKey includes the repository, because a tree can name any hash, even one of another's objects.
type cacheKey struct {
	repository int64
	hash       Hash
}

type cachedObject struct {
	entries []entry
	data    []byte
}

func (o *cachedObject) size() int {
	const overhead, perEntry = 200, 64
	return overhead + len(o.data) + perEntry*len(o.entries)
}

// newObjectCache takes zero for any number of objects.
func newObjectCache(maxBytes, maxObjects int) *objectCache {
	c := &objectCache{maxBytes: maxBytes}
	c.items = lru.NewWithEvictionFunc(maxObjects, func(_ lru.Key, value any) { c.bytes -= value.(*cachedObject).size() })
	return c
}

func (c *objectCache) get(key cacheKey, load func() (*cachedObject, error)) (*cachedObject, error) {
	if cached, found := c.items.Get(key); found {
		return cached.(*cachedObject), nil
	}
	object, err := load()
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// Another reader may have loaded it meanwhile. Removing that copy keeps the count right.
	c.items.Remove(key)
	c.items.Add(key, object)
	c.bytes += object.size()
	for c.bytes > c.maxBytes && c.items.Len() > 1 {
		c.items.RemoveOldest()
	}
	return object, nil
}

const (
	deltaCacheBytes   = 2 * cache.MiByte
	deltaCacheObjects = 2048
)

// deltaCache holds the bases of a pack's deltas. It bounds their number too, because go-git's own cache counts
// only content, which is a tenth of what a small file takes.
type deltaCache struct {
	*cache.ObjectLRU
	added atomic.Int64
}

func newDeltaCache() *deltaCache { return &deltaCache{ObjectLRU: cache.NewObjectLRU(deltaCacheBytes)} }

func (c *deltaCache) Put(object plumbing.EncodedObject) {
	added := c.added.Add(1)
	if added%deltaCacheObjects == 0 {
		c.Clear()
	}
	c.ObjectLRU.Put(object)
}
