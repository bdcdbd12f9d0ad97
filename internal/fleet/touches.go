package fleet

import (
	"math"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	maxTouches = 32
	// The fleet's clock counts commits from processStart. longAgo is the time of failures that an earlier process saw.
	longAgo, processStart, forever = -1, 0, math.MaxInt64
	// markUnsettled is the mark of an app that broke, and may still gain or lose an object by it.
	markUnsettled = "unsettled"
)

// touch says when an app's inputs changed. A commit that was seen to touch it
// has one tick. Commits that went unseen have all the ticks that they may have had.
type touch struct {
	revisions []string
	from, to  int64
}

func (a *app) noteTouch(t touch) {
	if len(a.touches) < maxTouches {
		a.touches = append(a.touches, t)
		return
	}
	last := &a.touches[maxTouches-1]
	*last = touch{t.revisions, min(last.from, t.from), max(last.to, t.to)}
}

// firstTouch stands for all that happened before this process had rendered the app.
func firstTouch(application *v1alpha1.Application) touch {
	if application.Annotations[v1alpha1.AnnotationBroken] != "" {
		return touch{from: longAgo, to: forever}
	}
	return touch{from: processStart, to: forever}
}

// endFirstTouch narrows the first touch, now that the app's present state is known.
func (f *Fleet) endFirstTouch(a *app, application *v1alpha1.Application, revisions []string) {
	first := firstTouch(application)
	first.revisions, first.to = slices.DeleteFunc(slices.Clone(revisions), func(r string) bool { return r == "" }), f.clock
	switch a.brokenInputs {
	case "":
	case application.Annotations[v1alpha1.AnnotationBroken]:
		first = touch{from: longAgo, to: longAgo}
	default:
		first.from = longAgo
	}
	a.touches = []touch{first}
}

// missedSince stands for a commit that arrived during a render. It may not have had its tick yet.
func (f *Fleet) missedSince(clock int64) touch { return touch{from: clock + 1, to: f.clock + 1} }

// changedWith reports whether one commit may have changed both apps.
func (a *app) changedWith(other *app) bool {
	if a == other || len(other.touches) == 0 || a.cluster != other.cluster {
		return false
	}
	near := intersect(a.repositories, other.repositories)
	return slices.ContainsFunc(a.touches, func(t touch) bool {
		return slices.ContainsFunc(other.touches, func(o touch) bool {
			return intersect(t.revisions, o.revisions) || (near && t.from <= o.to && o.from <= t.to)
		})
	})
}

// BrokenAlongside finds a broken app in the same cluster that a commit changed
// together with this one. What this app dropped may have moved there. The
// asker is woken after that app's next render.
func (f *Fleet) BrokenAlongside(name Name) (Name, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found Name
	if a := f.apps[name]; a != nil {
		for otherName, other := range f.broken {
			if before(otherName, found) && a.changedWith(other) {
				found = otherName
			}
		}
	}
	return found, f.awaitFound(found, name)
}

// Clean notes that an app has rendered and has nothing to prune, so that the
// commits up to now can hold back no later prune.
func (f *Fleet) Clean(name Name) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a := f.apps[name]; a != nil && f.pending[name] == nil {
		a.touches = nil
	}
}

// BrokenMark gives the next value of an app's AnnotationBroken, which is all that
// BrokenAlongside keeps across a restart. It is the digest of the inputs that
// fail, once no object can be on its way to them. The app is woken when that is so.
func (f *Fleet) BrokenMark(name Name, stored string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.apps[name]
	switch {
	case a == nil || a.unreachable || (stored == "" && a.brokenInputs == "") || stored == a.brokenInputs:
		return stored
	case len(a.touches) == 0:
		return ""
	case a.brokenInputs == "":
		return markUnsettled
	}
	for otherName, other := range f.apps {
		// One that is broken too is covered by a mark of its own.
		marked := other.brokenInputs != "" && !other.unreachable && other.progress.Known && other.reported.epoch == other.epoch
		if !marked && a.changedWith(other) {
			f.await(reader{roleProgress, otherName}, reader{roleApp, name})
			return markUnsettled
		}
	}
	return a.brokenInputs
}
