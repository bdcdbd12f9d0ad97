// Package gitserver serves real git repositories on loopback.
package gitserver

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// Server runs git http-backend.
type Server struct {
	// URL has no trailing slash, and Root is the folder that holds the repositories.
	URL, Root string
	LFS       LFS

	t        scope.T
	backend  http.Handler
	login    atomic.Pointer[credentials]
	down     atomic.Bool
	hanging  atomic.Bool
	requests atomic.Int64
}

type credentials struct{ username, password string }

// Start serves plain HTTP until the scope ends. The Server is also a handler, for other listeners.
func Start(t scope.T) *Server {
	git, err := exec.LookPath("git")
	scope.Check(t, err)
	s := &Server{t: t, Root: t.TempDir()}
	s.backend = &cgi.Handler{
		Path:   git,
		Args:   []string{"http-backend"},
		Stderr: io.Discard,
		Logger: log.New(io.Discard, "", 0),
		Env:    append([]string{"GIT_PROJECT_ROOT=" + s.Root, "GIT_HTTP_EXPORT_ALL=1"}, isolated...),
	}
	s.startLFS()
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// ServeTLS serves the repositories over HTTPS too. The config may ask for client certificates.
func (s *Server) ServeTLS(config *tls.Config) *httptest.Server {
	listener := httptest.NewUnstartedServer(s)
	listener.TLS = config
	listener.Config.ErrorLog = log.New(io.Discard, "", 0)
	listener.StartTLS()
	s.t.Cleanup(listener.Close)
	return listener
}

// RequireLogin refuses all other credentials from now on.
func (s *Server) RequireLogin(username, password string) {
	s.login.Store(&credentials{username: username, password: password})
}

// SetDown starts or ends an outage.
func (s *Server) SetDown(down bool) { s.down.Store(down) }

// Hang leaves every later request unanswered, until its client gives up.
func (s *Server) Hang() { s.hanging.Store(true) }

// Requests counts the requests so far.
func (s *Server) Requests() int64 { return s.requests.Load() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	username, password, _ := r.BasicAuth()
	login := s.login.Load()
	isBatch := strings.HasSuffix(r.URL.Path, ".git/info/lfs/objects/batch")
	switch {
	case s.hanging.Load():
		<-r.Context().Done()
	case s.down.Load():
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
	case isBatch && r.Header.Get("Authorization") == sshGrant:
		s.LFS.batch(w, r)
	case login != nil && *login != credentials{username: username, password: password}:
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "wrong login", http.StatusUnauthorized)
	case isBatch:
		s.LFS.batch(w, r)
	default:
		s.backend.ServeHTTP(w, r)
	}
}
