package scm

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/lru"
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

	mu          sync.Mutex
	pausedUntil time.Time
	connection  *connection
}

func newSession() *session {
	return &session{slots: make(chan struct{}, maxConcurrentQuestions), replies: lru.New(keptReplies)}
}

// withForge calls ask with a client of the account's service, once the account has a free slot.
func withForge[T any](ctx context.Context, c *Cache, account Account, ask func(forge) (T, error)) (T, error) {
	var none T
	s := c.session(account)
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return none, ctx.Err()
	}

	f, err := s.open(ctx, account, c.options)
	if err != nil {
		s.setConnection(nil)
		return none, err
	}
	answer, err := ask(f)
	if err != nil && !IsNotFound(err) {
		// The token may have been rotated.
		s.setConnection(nil)
	}
	return answer, err
}

func (s *session) open(ctx context.Context, account Account, options Options) (forge, error) {
	c := s.freshConnection()
	if c == nil {
		connected, err := s.connect(ctx, account, options)
		if err != nil {
			return nil, err
		}
		s.setConnection(connected)
		c = connected
	}

	switch account.Service {
	case GitLab:
		return newGitLab(c)
	case Gitea:
		return newGitea(ctx, c)
	}
	return newGitHub(c)
}

// freshConnection returns nil if the credentials must be read again.
func (s *session) freshConnection() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connection == nil || time.Since(s.connection.madeAt) > connectionLife {
		return nil
	}
	return s.connection
}

func (s *session) setConnection(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connection = c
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
	now := time.Now()
	until := requestedPause(response, now)
	s.mu.Lock()
	defer s.mu.Unlock()
	if until.After(s.pausedUntil) {
		s.pausedUntil = now.Add(min(until.Sub(now), maxPause))
	}
}

// requestedPause returns when the service wants its next request, or the zero time if it does not say.
func requestedPause(response *http.Response, now time.Time) time.Time {
	header := response.Header
	retryAfter := header.Get("Retry-After")
	if seconds, err := strconv.Atoi(retryAfter); err == nil {
		return now.Add(time.Duration(min(seconds, int(maxPause.Seconds()))) * time.Second)
	}
	if date, err := http.ParseTime(retryAfter); err == nil {
		return date
	}

	// GitHub's headers have the prefix, and GitLab's do not.
	remaining := cmp.Or(header.Get("X-RateLimit-Remaining"), header.Get("RateLimit-Remaining"))
	if remaining == "0" {
		reset, _ := strconv.ParseInt(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("RateLimit-Reset")), 10, 64)
		return time.Unix(reset, 0)
	}
	if response.StatusCode == http.StatusTooManyRequests {
		return now.Add(time.Minute)
	}
	return time.Time{}
}
