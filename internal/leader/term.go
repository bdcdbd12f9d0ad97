// Package leader keeps a process from writing once one of its Leases may have run out.
//
// A Lease alone is not enough. A holder that was frozen learns only some seconds
// after waking that it has been replaced, and until then it would undo its
// successor's work from an old commit.
package leader

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// LeaseDuration is how long the other replicas wait after the last renewal that they saw.
	LeaseDuration = 12 * time.Second
	// RenewDeadline is how long a holder trusts a renewal. The difference is the time left for a request under way.
	RenewDeadline = 9 * time.Second
)

// ErrLeaseLost is the result of a write that was not sent.
var ErrLeaseLost = errors.New("this replica's Lease may have run out, so it writes nothing")

// Term notes each renewal of one Lease by the process's own clock. One that has not begun forbids nothing.
type Term struct {
	mu sync.Mutex
	// renewedAt is when the last successful renewal was sent.
	renewedAt time.Time
}

// Renew makes the write that takes or renews the Lease.
func (t *Term) Renew(write func() error) error {
	// Another replica may have held it meanwhile, so what this one remembers is stale. It must end, and start again.
	if t.age() > LeaseDuration {
		return ErrLeaseLost
	}
	sentAt := time.Now()
	if err := write(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewedAt = sentAt
	return nil
}

// End forbids all further writes.
func (t *Term) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewedAt = time.Now().Add(-LeaseDuration)
}

// Check fails once the Lease may have run out.
func (t *Term) Check() error {
	if t.age() >= RenewDeadline {
		return ErrLeaseLost
	}
	return nil
}

// age is the time since the last renewal. It is zero before the first.
func (t *Term) age() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.renewedAt.IsZero() {
		return 0
	}
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	monotonic := time.Since(t.renewedAt)
	wall := time.Since(t.renewedAt.Round(0))
	return max(monotonic, wall)
}

// Wrap makes a transport refuse every request but a read once the Lease may have run out.
func (t *Term) Wrap(next http.RoundTripper) http.RoundTripper {
	return fencedTransport{term: t, next: next}
}

type fencedTransport struct {
	term *Term
	next http.RoundTripper
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return t.next.RoundTrip(request)
	}
	hasBody := request.Body != nil && request.Body != http.NoBody
	if err := t.term.Check(); err != nil {
		if hasBody {
			_ = request.Body.Close() // A transport must close the body, and this one is in memory.
		}
		return nil, err
	}
	if !hasBody {
		return t.next.RoundTrip(request)
	}
	// The process may be frozen while the request waits for a connection. A server acts only on a whole body.
	fenced := *request
	fenced.Body = fencedBody{ReadCloser: request.Body, term: t.term}
	if request.GetBody != nil {
		fenced.GetBody = func() (io.ReadCloser, error) {
			again, err := request.GetBody()
			return fencedBody{ReadCloser: again, term: t.term}, err
		}
	}
	return t.next.RoundTrip(&fenced)
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t fencedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

type fencedBody struct {
	io.ReadCloser
	term *Term
}

func (b fencedBody) Read(into []byte) (int, error) {
	if err := b.term.Check(); err != nil {
		return 0, err
	}
	return b.ReadCloser.Read(into)
}
