package appqueue

import "k8s.io/apimachinery/pkg/util/sets"

// headStart lets a few apps have the CPUs to themselves. To be first in the queue is not enough:
// while thousands of others keep the CPUs busy, each of a sync's requests waits for its turn again.
type headStart struct {
	favored sets.Set[Name]
	// held are the other apps, in the order in which they were added.
	held []Name
}

// GiveHeadStart holds back all other apps that are added, until end is called. It holds none if it is given none.
// Head starts that overlap end together.
func (q *Queue) GiveHeadStart(names []Name) (end func()) {
	if len(names) == 0 {
		return func() {}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.headStart == nil {
		q.headStart = &headStart{favored: sets.New[Name]()}
	}
	q.headStart.favored.Insert(names...)
	return q.endHeadStart
}

// holdBack reports whether an app has to wait for the end of a head start.
func (q *Queue) holdBack(name Name) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.headStart == nil || q.headStart.favored.Has(name) {
		return false
	}
	q.headStart.held = append(q.headStart.held, name)
	return true
}

func (q *Queue) endHeadStart() {
	q.mu.Lock()
	ended := q.headStart
	q.headStart = nil
	q.mu.Unlock()
	if ended == nil {
		return
	}
	for _, name := range ended.held {
		q.Add(name)
	}
}
