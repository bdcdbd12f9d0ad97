package application

import (
	"sync"

	"k8s.io/utils/lru"

	"github.com/flotilla-cd/flotilla/internal/engine"
)

// keptRenders is how many apps keep their renders although their memos would do. Drift, or a change of health, costs any other app a render.
const keptRenders = 500

// recentRenders bounds the memory that apps at rest take. It is safe for concurrent use.
type recentRenders struct {
	once sync.Once
	// records has no values, and its keys are of the type *record.
	records *lru.Cache
}

// use counts an app among the most recent, and has the least recent one rest on its memo.
func (r *recentRenders) use(used *record) {
	r.once.Do(func() {
		r.records = lru.NewWithEvictionFunc(keptRenders, func(key lru.Key, _ any) { key.(*record).releaseRender() })
	})
	r.records.Add(used, nil)
}

// releaseRender passes over an app that is being reconciled, since that ends by counting it again.
func (r *record) releaseRender() {
	if !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	// A follower would have to fetch the commit that it runs.
	isFollower := r.newest.Result != nil
	if r.spec.Result == nil || r.spec.Result != r.inMemo || isFollower || r.operation.Result != nil {
		return
	}
	r.spec = engine.Rendered{}
	r.inMemo = nil
	r.rest.store(resting)
}
