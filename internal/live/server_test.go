package live_test

import (
	"encoding/json"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// apiServer serves Widgets as an API server does. Unlike a real one, it can be
// restored from a backup, break its watches and hang, all within a moment.
type apiServer struct {
	*httptest.Server
	// frozen makes every connection swallow what it is sent, with no reset.
	frozen atomic.Bool
	// watchFault, if set, answers each watch.
	watchFault atomic.Pointer[http.HandlerFunc]
	// beforeReply, if set, runs between a write and the reply to it. It may answer in the place of the server.
	beforeReply atomic.Pointer[http.HandlerFunc]

	mu       sync.Mutex
	version  int
	objects  map[string]*unstructured.Unstructured
	events   []watchEvent
	requests []request
	// changed is closed when there is a new event, and ended when the open watches must end.
	changed, ended chan struct{}
	// mute keeps new events from the watches.
	mute bool
}

type watchEvent struct {
	Type    string         `json:"type"`
	Object  map[string]any `json:"object"`
	version int
}

type request struct{ verb, path, token string }

func newAPIServer(t *testing.T, http2 bool) *apiServer {
	s := &apiServer{
		objects: map[string]*unstructured.Unstructured{},
		changed: make(chan struct{}),
		ended:   make(chan struct{}),
		version: 100,
	}
	s.Server = httptest.NewUnstartedServer(s)
	s.Listener = &freezingListener{Listener: s.Listener, frozen: &s.frozen}
	s.EnableHTTP2 = http2
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(func() { _ = s.Config.Close() })
	return s
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/version":
		_, _ = io.WriteString(w, `{"gitVersion": "v1.34.0"}`)
	case "/api":
		_, _ = io.WriteString(w, `{"kind": "APIVersions", "versions": []}`)
	case "/apis":
		const version = `{"groupVersion": "example.com/v1", "version": "v1"}`
		_, _ = io.WriteString(w, `{"groups": [{"name": "example.com", "versions": [`+version+`], "preferredVersion": `+version+`}]}`)
	case "/apis/example.com/v1":
		_, _ = io.WriteString(w, `{"groupVersion": "example.com/v1", "resources": [
			{"name": "widgets", "kind": "Widget", "namespaced": true, "verbs": ["list", "watch"]}]}`)
	default:
		s.serveWidgets(w, r)
	}
}

func (s *apiServer) serveWidgets(w http.ResponseWriter, r *http.Request) {
	verb := r.Method
	if r.URL.Query().Get("watch") != "" {
		verb = "WATCH"
	}
	s.mu.Lock()
	s.requests = append(s.requests, request{verb, r.URL.Path, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")})
	s.mu.Unlock()

	switch verb {
	case "WATCH":
		s.serveWatch(w, r)
	case http.MethodGet:
		s.serveList(w, r)
	case http.MethodDelete:
		_, _ = io.WriteString(w, `{"kind": "Status", "status": "Success"}`)
	default:
		object := &unstructured.Unstructured{}
		_ = json.NewDecoder(r.Body).Decode(object)
		if r.URL.Query().Get("dryRun") == "" {
			s.put(object)
		}
		if beforeReply := s.beforeReply.Load(); beforeReply != nil {
			(*beforeReply)(w, r)
		}
		_ = json.NewEncoder(w).Encode(object)
	}
}

func (s *apiServer) serveList(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	only := strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
	items := []any{}
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		if only == "" || only == name {
			items = append(items, s.objects[name].Object)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"metadata": map[string]any{"resourceVersion": strconv.Itoa(s.version)}, "items": items})
}

func (s *apiServer) serveWatch(w http.ResponseWriter, r *http.Request) {
	if fault := s.watchFault.Load(); fault != nil {
		(*fault)(w, r)
		return
	}
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(r.URL.Query().Get("timeoutSeconds")); err == nil {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	s.mu.Lock()
	ended := s.ended
	s.mu.Unlock()

	for {
		s.mu.Lock()
		events := s.events
		changed := s.changed
		s.mu.Unlock()

		for _, event := range events {
			if event.version > sent {
				_ = json.NewEncoder(w).Encode(event)
				sent = event.version
			}
		}
		_ = http.NewResponseController(w).Flush()

		select {
		case <-changed:
		case <-ended:
			return
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (s *apiServer) put(object *unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	s.objects[object.GetName()] = object
	s.publish("MODIFIED", object)
}

func (s *apiServer) remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	object := s.objects[name].DeepCopy()
	object.SetResourceVersion(strconv.Itoa(s.version))
	delete(s.objects, name)
	s.publish("DELETED", object)
}

func (s *apiServer) publish(change string, object *unstructured.Unstructured) {
	if s.mute {
		return
	}
	s.events = append(s.events, watchEvent{Type: change, Object: object.Object, version: s.version})
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *apiServer) muteWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mute = true
}

// restore replaces all that is stored, and ends the watches as a server that shuts down does.
func (s *apiServer) restore(version int, objects ...*unstructured.Unstructured) {
	s.mu.Lock()
	s.version = version
	s.events = nil
	s.mute = false
	s.objects = map[string]*unstructured.Unstructured{}
	for _, object := range objects {
		object.SetResourceVersion("5")
		s.objects[object.GetName()] = object
	}
	s.mu.Unlock()
	s.endWatches()
}

func (s *apiServer) endWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.ended)
	s.ended = make(chan struct{})
}

// received lists the requests for Widgets with one verb.
func (s *apiServer) received(verb string) []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r request) bool { return r.verb != verb })
}

type freezingListener struct {
	net.Listener
	frozen *atomic.Bool
}

func (l *freezingListener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &freezingConn{Conn: connection, frozen: l.frozen}, nil
}

type freezingConn struct {
	net.Conn
	frozen *atomic.Bool
}

func (c *freezingConn) Write(data []byte) (int, error) {
	if c.frozen.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}
