package scm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

const (
	maxReplyBytes   = 32 << 20
	maxRefusalBytes = 64 << 10
)

var (
	errNoContent = errors.New("its reply is empty, and so not JSON: check the address")
	errNull      = errors.New("its reply is null, and not JSON with an answer in it: check the address")
)

// reply is a response that has been read whole.
type reply struct {
	status int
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
		return nil, fmt.Errorf("it redirects to %s, where credentials are not sent: "+
			"set api to that address if it is right", request.URL.Host)
	}
	if err := t.checkRateLimit(); err != nil {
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
	t.noteRateLimit(response)

	if response.StatusCode == http.StatusNotModified && isKept {
		return kept.(reply).replay(response), nil
	}
	current, err := t.read(response)
	if err != nil {
		return nil, err
	}
	if request.Method == http.MethodGet && current.body != nil && current.header.Get("ETag") != "" {
		t.replies.Add(key, current)
	}
	return current.replay(response), nil
}

// read accepts a success with JSON in it, or a redirect, whose body it leaves out.
func (t *transport) read(response *http.Response) (reply, error) {
	status := response.StatusCode
	switch {
	case status >= http.StatusBadRequest:
		return reply{}, t.readFailure(response)
	case status == http.StatusNoContent:
		return reply{}, errNoContent
	case status >= http.StatusMultipleChoices:
		if response.Header.Get("Location") == "" {
			return reply{}, statusError(status)
		}
		return reply{status: status, header: response.Header}, nil
	}
	t.noteSuccess()

	// Gitea lists the branches of an empty repository as null. Its count tells that from a broken reply.
	body, err := readJSON(response.Body)
	if errors.Is(err, errNull) && response.Header.Get("X-Total-Count") == "0" {
		return reply{status: status, header: response.Header, body: []byte("[]")}, nil
	}
	return reply{status: status, header: response.Header, body: body}, err
}

func (t *transport) readFailure(response *http.Response) error {
	// A body that breaks off is not JSON, and so is not taken for the API's.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes))
	if bytes.Contains(bytes.ToLower(body), []byte("secondary rate limit")) {
		t.noteSecondaryRateLimit()
	}
	if err := t.checkRateLimit(); err != nil {
		return err
	}
	return readRefusal(response.StatusCode, body)
}

// replay returns a copy of a response that has the reply's content.
func (r reply) replay(response *http.Response) *http.Response {
	copied := *response
	copied.StatusCode = r.status
	copied.Header = r.header.Clone()
	copied.Body = io.NopCloser(bytes.NewReader(r.body))
	return &copied
}

func readJSON(from io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(from, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxReplyBytes:
		return nil, fmt.Errorf("its reply exceeds the limit of %d MiB", maxReplyBytes>>20)
	case !json.Valid(body):
		return nil, errors.New("its reply is not JSON, and may be a login or maintenance page: check the address")
	case string(bytes.TrimSpace(body)) == "null":
		return nil, errNull
	}
	return body, nil
}
