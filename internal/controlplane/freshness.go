package controlplane

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Freshness says how recent a listing of a repository's refs must be for one object's reconcile to trust it.
// Whoever pushes and then applies, refreshes or syncs expects that push to count.
type Freshness struct {
	// Since is the earliest listing that will do.
	Since time.Time
	// AskedAt is the time of the last explicit request.
	AskedAt time.Time
	// unanswered holds the requests that have been counted.
	unanswered map[string]bool
}

// NotBefore moves Since, and only forwards.
func (f *Freshness) NotBefore(moment time.Time) {
	if moment.After(f.Since) {
		f.Since = moment
	}
}

// Request notes whether a request, such as a refresh, is pending. It counts once, however many reconciles see it.
func (f *Freshness) Request(name string, pending bool) {
	if !pending {
		delete(f.unanswered, name)
		return
	}
	if f.unanswered[name] {
		return
	}
	if f.unanswered == nil {
		f.unanswered = map[string]bool{}
	}
	f.unanswered[name] = true
	f.AskedAt = time.Now()
	f.Since = f.AskedAt
}

// CreatedBy is the latest moment at which an object can have been made. Its timestamp has only whole seconds.
func CreatedBy(object metav1.Object) time.Time {
	latest := object.GetCreationTimestamp().Add(time.Second)
	if now := time.Now(); now.Before(latest) {
		return now
	}
	return latest
}
