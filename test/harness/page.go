package harness

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// Page talks to a dashboard's API as its page does, without a browser.
type Page struct {
	URL string

	client *http.Client
	token  string
	t      scope.T
}

// LocalPage takes the address that flotilla ui printed.
func LocalPage(t scope.T, address string) *Page {
	base, token, _ := strings.Cut(address, "/#token=")
	return &Page{URL: base, client: http.DefaultClient, token: token, t: t}
}

// visit follows redirects, and gives the address at which they end. With a form it posts that.
func (p *Page) visit(address string, form url.Values) (string, error) {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(p.t.Context(), method, address, strings.NewReader(form.Encode()))
	scope.Check(p.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := p.client.Do(request)
	scope.Check(p.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body) // The status says enough.
		return "", errors.New(response.Status + ": " + string(body))
	}
	return response.Request.URL.String(), nil
}

// Request posts a body, or with none, gets. It gives the status and the answer. alter may change the request first.
func (p *Page) Request(path, body string, alter ...func(*http.Request)) (int, string) {
	p.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.URL+path, strings.NewReader(body))
	scope.Check(p.t, err)
	request.Header = p.header()
	for _, change := range alter {
		change(request)
	}
	response, err := p.client.Do(request)
	scope.Check(p.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	scope.Check(p.t, err)
	return response.StatusCode, string(answer)
}

func (p *Page) header() http.Header {
	header := http.Header{"Origin": {p.URL}}
	if p.token != "" {
		header.Set("Authorization", "Bearer "+p.token)
	}
	return header
}

// Stream is an open WebSocket.
type Stream struct {
	connection *websocket.Conn
	t          scope.T
}

// Dial opens a stream as a page of the given origin would.
func (p *Page) Dial(path, origin string) (*Stream, error) {
	header := p.header()
	header.Set("Origin", origin)
	//nolint:bodyclose // The library closes it.
	connection, _, err := websocket.Dial(p.t.Context(), p.URL+path, &websocket.DialOptions{HTTPClient: p.client, HTTPHeader: header})
	if err != nil {
		return nil, err
	}
	connection.SetReadLimit(-1)
	p.t.Cleanup(func() { _ = connection.CloseNow() })
	return &Stream{connection: connection, t: p.t}, nil
}

// Open opens a stream.
func (p *Page) Open(path string) *Stream {
	p.t.Helper()
	stream, err := p.Dial(path, p.URL)
	scope.Check(p.t, err)
	return stream
}

// Next gives the next message that is no heartbeat. It is empty once the stream has ended.
func (s *Stream) Next() string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 90*time.Second)
	defer cancel()
	for {
		_, message, err := s.connection.Read(ctx)
		scope.Check(s.t, ctx.Err())
		if err != nil || string(message) != "{}" {
			return string(message)
		}
	}
}

// Discard reads until the stream ends.
func (s *Stream) Discard() {
	for {
		if _, _, err := s.connection.Read(s.t.Context()); err != nil {
			return
		}
	}
}

// Fleet is what a page knows of the fleet.
type Fleet struct {
	*Stream
	nodes []operate.Node
	// Received is all that the server has sent.
	Received strings.Builder
}

// Fleet opens the stream of the fleet.
func (p *Page) Fleet() *Fleet { return &Fleet{Stream: p.Open("/api/fleet")} }

// Next waits for the next update, and gives all nodes.
func (f *Fleet) Next() []operate.Node {
	f.t.Helper()
	for {
		var update struct {
			Put      []operate.Node
			Gone     []string
			Complete bool
		}
		message := f.Stream.Next()
		f.Received.WriteString(message)
		scope.Check(f.t, json.Unmarshal([]byte(message), &update))
		for _, node := range update.Put {
			update.Gone = append(update.Gone, node.ID)
		}
		f.nodes = slices.DeleteFunc(f.nodes, func(node operate.Node) bool { return slices.Contains(update.Gone, node.ID) })
		f.nodes = append(f.nodes, update.Put...)
		if update.Complete {
			return f.nodes
		}
	}
}
