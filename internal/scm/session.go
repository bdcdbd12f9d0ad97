package scm

import (
	"context"
	"net/http"
	"reflect"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/flotilla-cd/flotilla/internal/retryafter"
)

const (
	maxConcurrentQuestions = 4
	keptReplies            = 20_000
	maxPause               = time.Hour
	// connectionLife is how long credentials are used before their Secret is read again.
	connectionLife = 10 * time.Second
)

// session is what the requests of one account share.
type session struct {
	// slots bounds how many questions are asked at once.
	slots chan struct{}
	// replies holds the last reply that had an ETag, by request.
	replies *lru.Cache
	// connecting lets questions that begin together share one login.
	connecting sync.Mutex

	mu          sync.Mutex
	pausedUntil time.Time
	// secondaryLimits counts GitHub's secondary rate limits since the last success.
	secondaryLimits int
	connection      *connection
	// checkedAt is when the connection's Secret was last read.
	checkedAt time.Time
}

func newSession() *session {
	return &session{slots: make(chan struct{}, maxConcurrentQuestions), replies: lru.New(keptReplies)}
}

// withForge calls ask with a client of the account's service, for an owner's repositories, once the account has a free slot.
func withForge[T any](ctx context.Context, c *Cache, account Account, owner string, ask func(forge) (T, error)) (T, error) {
	var none T
	s := c.session(account)
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return none, ctx.Err()
	}

	connected, err := s.currentConnection(ctx, account, c.options)
	if err != nil {
		return none, err
	}
	f, err := connected.open(ctx, account.Service, owner)
	if err != nil {
		return none, err
	}
	answer, err := ask(f)
	if err != nil {
		s.noteFailure(err)
		return none, err
	}
	return answer, nil
}

// currentConnection reads the credentials again from time to time. While they stay the same,
// so does the connection, and with it any token that was got for them.
func (s *session) currentConnection(ctx context.Context, account Account, options Options) (*connection, error) {
	s.connecting.Lock()
	defer s.connecting.Unlock()
	s.mu.Lock()
	current := s.connection
	isFresh := time.Since(s.checkedAt) < connectionLife
	s.mu.Unlock()
	if current != nil && isFresh {
		return current, nil
	}

	login, err := options.credentials(ctx, account)
	if err != nil {
		return nil, err
	}
	if current == nil || !reflect.DeepEqual(current.credentials, login) {
		current, err = s.connect(ctx, account, login)
		if err != nil {
			return nil, err
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.connection = current
	s.checkedAt = time.Now()
	return current, nil
}

// noteFailure has the Secret read again, since its token may have been rotated.
func (s *session) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !IsNotFound(err) {
		s.checkedAt = time.Time{}
	}
	if refusesLogin(err) {
		s.connection = nil
	}
}

// checkRateLimit fails while the service has asked for a pause.
func (s *session) checkRateLimit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.pausedUntil) {
		return rateLimitError{until: s.pausedUntil}
	}
	return nil
}

func (s *session) noteRateLimit(response *http.Response) {
	pause := retryafter.Of(response.Header)
	if pause == 0 && response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
		pause = time.Minute
	}
	until := time.Now().Add(pause)
	s.mu.Lock()
	defer s.mu.Unlock()
	if pause > 0 && until.After(s.pausedUntil) {
		s.pausedUntil = until
	}
}

// noteSecondaryRateLimit pauses for a minute, and twice as long each time, unless the reply has said how long.
func (s *session) noteSecondaryRateLimit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.pausedUntil) {
		return
	}
	s.pausedUntil = time.Now().Add(min(time.Minute<<min(s.secondaryLimits, 10), maxPause))
	s.secondaryLimits++
}

func (s *session) noteSuccess() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secondaryLimits = 0
}
