package live

import (
	"slices"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// An app needs no reconcile for its own write. The watch often shows a write before the reply to it
// is in, and only the reply tells which version is the app's own. So until then the app is not woken.

// pendingWrite is a write whose reply is awaited.
type pendingWrite struct {
	writer *View
	// shown holds the object's versions that the watch has shown meanwhile.
	shown []string
}

// beginWrite must be followed by a call of end, with the reply's resource version, or with none if the write failed.
func (v *View) beginWrite(key resource.Key) (end func(version string)) {
	c := v.cluster
	write := &pendingWrite{writer: v}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pendingWrites[key] = write

	return func(version string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		// Another app may have begun to write the same object.
		if c.pendingWrites[key] == write {
			delete(c.pendingWrites, key)
		}
		hasOtherChange := slices.ContainsFunc(write.shown, func(shown string) bool { return shown != version })
		if hasOtherChange {
			c.wakeApp(v.app)
		}
	}
}

// likelyWriter gives the view that is writing an object of which the watch shows a version, or nil.
func (c *cluster) likelyWriter(change watch.EventType, key resource.Key, version string) *View {
	write := c.pendingWrites[key]
	if write == nil || change == watch.Deleted {
		return nil
	}
	write.shown = append(write.shown, version)
	return write.writer
}
