package application

import (
	"slices"
	"sync"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// ownWrites follows an app's own writes until the watch has shown them. It is safe for concurrent use.
//
// It compares resource versions only for equality, so that it is still right after a restore of etcd.
type ownWrites struct {
	mu sync.Mutex
	// written is the app as the last write left it. It stands in for the cache, which
	// still shows one of the replaced versions. It is nil once the cache has caught up.
	written  *v1alpha1.Application
	replaced []string
	// awaited are the versions that were written, and that the watch has yet to show.
	awaited []string
	// early holds the versions that arrive while a write is under way. One of them may be its echo.
	writing bool
	early   []string
}

// newest reads the cached app, and returns that or a newer version that was written. It is nil if the app is gone.
func (w *ownWrites) newest(readCache func() *v1alpha1.Application) *v1alpha1.Application {
	// The cache is read under the lock, so that an echo cannot drop the written version after an older one was read.
	w.mu.Lock()
	defer w.mu.Unlock()
	cached := readCache()
	if cached != nil && slices.Contains(w.replaced, cached.ResourceVersion) {
		return w.written
	}
	w.dropWritten()
	return cached
}

// absorb reports whether a version that the watch shows needs no reconcile.
func (w *ownWrites) absorb(version string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.written != nil && w.written.ResourceVersion == version {
		w.dropWritten()
	}
	position := slices.Index(w.awaited, version)
	if position >= 0 {
		w.awaited = w.awaited[position+1:]
		return true
	}
	if w.writing {
		w.early = append(w.early, version)
	}
	return w.writing
}

func (w *ownWrites) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writing = true
}

// end follows a write to the version before. after is nil if the write failed.
// It reports whether someone else's write was absorbed meanwhile.
func (w *ownWrites) end(before string, after *v1alpha1.Application) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	early := w.early
	w.early = nil
	w.writing = false
	if after == nil {
		return len(early) > 0
	}

	if slices.Contains(early, after.ResourceVersion) {
		w.dropWritten()
	} else if after.ResourceVersion != before {
		w.written = after
		w.replaced = append(w.replaced, before)
		w.awaited = append(w.awaited, after.ResourceVersion)
	}
	return slices.ContainsFunc(early, func(version string) bool { return version != after.ResourceVersion })
}

func (w *ownWrites) dropWritten() {
	w.written = nil
	w.replaced = nil
}
