// Package registry serves a chart repository and an OCI registry on loopback.
package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// ChartLayer is the media type of a chart in a registry.
const ChartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// Server has an OCI registry under /v2/, and a chart repository at its root.
type Server struct {
	URL, Host string

	t        scope.T
	registry http.Handler
	login    atomic.Pointer[credentials]

	mu    sync.Mutex
	files map[string][]byte
	index map[string][]string
}

type credentials struct{ username, password string }

// Start serves plain HTTP until the scope ends.
func Start(t scope.T) *Server {
	s := &Server{
		t:        t,
		registry: registry.New(registry.Logger(log.New(io.Discard, "", 0))),
		files:    map[string][]byte{},
		index:    map[string][]string{},
	}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	s.Host = listener.Listener.Addr().String()
	return s
}

// RequireLogin refuses all other credentials from now on.
func (s *Server) RequireLogin(username, password string) {
	s.login.Store(&credentials{username: username, password: password})
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	username, password, _ := r.BasicAuth()
	s.mu.Lock()
	file, found := s.files[r.URL.Path]
	s.mu.Unlock()

	login := s.login.Load()
	switch {
	case login != nil && *login != credentials{username: username, password: password}:
		w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
		http.Error(w, "wrong login", http.StatusUnauthorized)
	case found:
		_, _ = w.Write(file)
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		s.registry.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// Put serves a file, and gives its URL.
func (s *Server) Put(name string, content []byte) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files["/"+name] = content
	return s.URL + "/" + name
}

// Publish adds a chart to the chart repository.
func (s *Server) Publish(name, version string, archive []byte) {
	file := name + "-" + version + ".tgz"
	s.Put(file, archive)
	s.List(name, version, file, archive)
}

// List adds a chart that lies at some URL to the index.
func (s *Server) List(name, version, url string, archive []byte) {
	entry := fmt.Sprintf("{name: %s, version: %q, urls: [%q], digest: %x}", name, version, url, sha256.Sum256(archive))
	s.index[name] = append(s.index[name], entry)

	index := "apiVersion: v1\nentries:\n"
	for chart, versions := range s.index {
		index += fmt.Sprintf("  %s: [%s]\n", chart, strings.Join(versions, ", "))
	}
	s.Put("index.yaml", []byte(index))
}

// Push stores an artifact of one layer in the registry, and gives its digest.
func (s *Server) Push(name, tag, mediaType string, layer []byte) string {
	repository, err := remote.NewRepository(s.Host + "/" + name)
	scope.Check(s.t, err)
	repository.PlainHTTP = true
	pushed, err := oras.PushBytes(s.t.Context(), repository, mediaType, layer)
	scope.Check(s.t, err)

	options := oras.PackManifestOptions{Layers: []ocispec.Descriptor{pushed}}
	manifest, err := oras.PackManifest(s.t.Context(), repository, oras.PackManifestVersion1_1, "application/vnd.example", options)
	scope.Check(s.t, err)
	scope.Check(s.t, repository.Tag(s.t.Context(), manifest, tag))
	return manifest.Digest.String()
}

// Archive packs files as a .tgz. Content that starts with "-> " makes a link.
func Archive(t scope.T, files map[string]string) []byte {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if target, isLink := strings.CutPrefix(files[name], "-> "); isLink {
			scope.Check(t, archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		scope.Check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := io.WriteString(archive, files[name])
		scope.Check(t, err)
	}
	scope.Check(t, archive.Close())
	scope.Check(t, compressor.Close())
	return packed.Bytes()
}

// Chart packs a chart of one ConfigMap of its name, whose value is its version and .Values.note.
func Chart(t scope.T, name, version string) []byte {
	return Archive(t, map[string]string{
		name + "/Chart.yaml":  fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version),
		name + "/values.yaml": "note: ''\n",
		name + "/templates/config.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
data: {value: "{{ .Chart.Version }}{{ .Values.note }}"}
`,
	})
}
