package controllers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// freshness says how recent a ref listing must be for a pass to trust it.
// Whoever pushes and then applies, refreshes or syncs expects that push to count.
type freshness struct {
	// askedAt is the last explicit request.
	since, askedAt time.Time
	// asked holds the requests that have moved since, and are still unanswered.
	asked map[string]bool
}

// notBefore moves the moment forwards only.
func (f *freshness) notBefore(moment time.Time) {
	if moment.After(f.since) {
		f.since = moment
	}
}

// ask counts a request once, however many passes see it.
func (f *freshness) ask(request string, pending bool) {
	if !pending {
		delete(f.asked, request)
	} else if !f.asked[request] {
		if f.asked == nil {
			f.asked = map[string]bool{}
		}
		f.since, f.askedAt, f.asked[request] = time.Now(), time.Now(), true
	}
}

// createdBy is the latest moment at which an object can have been made. Its timestamp has whole seconds.
func createdBy(object metav1.Object) time.Time {
	if latest := object.GetCreationTimestamp().Add(time.Second); latest.Before(time.Now()) {
		return latest
	}
	return time.Now()
}
