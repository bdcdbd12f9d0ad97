package scm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/lru"
)

const (
	maxReplyBytes = 32 << 20
	maxPause      = time.Hour
	keptReplies   = 20_000
)

// statusError leaves the body out, which may be a whole page.
type statusError int

func (e statusError) Error() string {
	remedy := "it will be tried again"
	switch e {
	case http.StatusUnauthorized, http.StatusForbidden:
		remedy = "check the token"
	case http.StatusNotFound:
		remedy = "check the names, and that the token may see them"
	}
	return fmt.Sprintf("the server answered %d %s: %s", int(e), http.StatusText(int(e)), remedy)
}

type rateLimitError struct{ until time.Time }

func (e rateLimitError) Error() string {
	return "the rate limit is reached, so nothing is asked until " + e.until.UTC().Format(time.RFC3339)
}

// session is what the requests of one account share.
type session struct {
	// turns bounds how many are made at once.
	turns   chan struct{}
	replies *lru.Cache

	mu          sync.Mutex
	pausedUntil time.Time
	connection  *connection
}

func newSession() *session {
	return &session{turns: make(chan struct{}, 4), replies: lru.New(keptReplies)}
}

type reply struct {
	header http.Header
	body   []byte
}

// transport keeps requests on one host, sends ETags, obeys rate limits, and lets only JSON pass as success.
type transport struct {
	*session
	home *url.URL
	next http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != t.home.Host || request.URL.Scheme != t.home.Scheme {
		return nil, fmt.Errorf("it redirects to %s, where credentials are not sent: set api to that address if it is right", request.URL.Host)
	}
	if err := t.paused(); err != nil {
		return nil, err
	}
	key := request.Method + request.URL.String()
	kept, isKept := t.replies.Get(key)
	if isKept {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", kept.(reply).header.Get("ETag"))
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	t.notePause(response)
	current := reply{header: response.Header}
	switch status := response.StatusCode; {
	case status == http.StatusNotModified && isKept:
		current, response.StatusCode = kept.(reply), http.StatusOK
	case status >= http.StatusBadRequest:
		return nil, cmp.Or(t.paused(), error(statusError(status)))
	case status < http.StatusMultipleChoices:
		if current.body, err = readJSON(response.Body); err != nil {
			return nil, err
		}
		if request.Method == http.MethodGet && response.Header.Get("ETag") != "" {
			t.replies.Add(key, current)
		}
	case response.Header.Get("Location") == "":
		return nil, statusError(status)
	}
	replay := *response
	replay.Header, replay.Body = current.header.Clone(), io.NopCloser(bytes.NewReader(current.body))
	return &replay, nil
}

func readJSON(from io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(from, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxReplyBytes:
		return nil, fmt.Errorf("its reply exceeds the limit of %d MiB", maxReplyBytes>>20)
	case !json.Valid(body) || string(bytes.TrimSpace(body)) == "null":
		return nil, errors.New("its reply is not JSON, and may be a login or maintenance page: check the address")
	}
	return body, nil
}

func (s *session) paused() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.pausedUntil) {
		return rateLimitError{s.pausedUntil}
	}
	return nil
}

func (s *session) notePause(response *http.Response) {
	header, now := response.Header, time.Now()
	var until time.Time
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		until = now.Add(time.Duration(min(seconds, int(maxPause.Seconds()))) * time.Second)
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		until = date
	} else if cmp.Or(header.Get("X-RateLimit-Remaining"), header.Get("RateLimit-Remaining")) == "0" {
		reset, _ := strconv.ParseInt(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("RateLimit-Reset")), 10, 64)
		until = time.Unix(reset, 0)
	} else if response.StatusCode == http.StatusTooManyRequests {
		until = now.Add(time.Minute)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if until.After(s.pausedUntil) {
		s.pausedUntil = now.Add(min(until.Sub(now), maxPause))
	}
}
