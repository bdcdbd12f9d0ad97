package leader

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	// safetyMargin is the end of a Lease, in which its holder sends nothing, so that a request under way can arrive.
	safetyMargin = 3 * time.Second
	// renewalPoll is how often a write that waits for a late renewal looks for it.
	renewalPoll = 50 * time.Millisecond
)

// Terms are those of all the Leases that a write needs.
type Terms []*Term

// Confirm returns nil once it is safe to write, and fails if a Lease runs out first. It waits only while a renewal is late.
// A renewal has an optimistic lock, so one that succeeds proves that nobody took the Lease meanwhile.
func (all Terms) Confirm(ctx context.Context) error {
	for slices.ContainsFunc(all, isRenewalLate) {
		if err := all.Check(); err != nil {
			return err
		}
		select {
		case <-time.After(renewalPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func isRenewalLate(t *Term) bool { return t.age() >= t.duration-safetyMargin }

// Check fails once one of the Leases has run out. It never waits.
func (all Terms) Check() error {
	for _, term := range all {
		if err := term.Check(); err != nil {
			return err
		}
	}
	return nil
}

// Wrap makes a transport call Confirm for every request but a read.
func (all Terms) Wrap(next http.RoundTripper) http.RoundTripper {
	return fencedTransport{terms: all, next: next}
}

type fencedTransport struct {
	terms Terms
	next  http.RoundTripper
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return t.next.RoundTrip(request)
	}
	hasBody := request.Body != nil && request.Body != http.NoBody
	if err := t.terms.Confirm(request.Context()); err != nil {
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
	fenced.Body = fencedBody{ReadCloser: request.Body, ctx: request.Context(), terms: t.terms}
	if request.GetBody != nil {
		fenced.GetBody = func() (io.ReadCloser, error) {
			again, err := request.GetBody()
			return fencedBody{ReadCloser: again, ctx: request.Context(), terms: t.terms}, err
		}
	}
	return t.next.RoundTrip(&fenced)
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t fencedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

type fencedBody struct {
	io.ReadCloser
	ctx   context.Context
	terms Terms
}

func (b fencedBody) Read(into []byte) (int, error) {
	if err := b.terms.Confirm(b.ctx); err != nil {
		return 0, err
	}
	return b.ReadCloser.Read(into)
}
