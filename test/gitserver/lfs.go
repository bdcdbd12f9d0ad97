package gitserver

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"sync/atomic"
)

// sshGrant is what git-lfs-authenticate gives, and downloadGrant what the batch API gives.
const (
	sshGrant      = "Bearer from-ssh"
	downloadGrant = "Bearer for-download"
)

// LFS is the large files of all of a Server's repositories. They are downloaded from another host than the Server's.
type LFS struct {
	// Downloads counts the files that have been sent.
	Downloads atomic.Int64

	objects sync.Map
	storage func() string
}

func (s *Server) startLFS() {
	s.LFS.storage = sync.OnceValue(func() string {
		listener := httptest.NewServer(http.HandlerFunc(s.LFS.download))
		s.t.Cleanup(listener.Close)
		return listener.URL
	})
}

// Pointer gives the ID of some content, and what git holds in its place.
func Pointer(content string) (oid, pointer string) {
	oid = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	return oid, fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid, len(content))
}

// Store keeps content, and gives its pointer.
func (l *LFS) Store(content string) string {
	oid, pointer := Pointer(content)
	l.StoreAs(oid, content)
	return pointer
}

// StoreAs keeps content under an ID that need not be its own.
func (l *LFS) StoreAs(oid, content string) { l.objects.Store(oid, content) }

func (l *LFS) batch(w http.ResponseWriter, r *http.Request) {
	var batch struct {
		Objects []map[string]any `json:"objects"`
	}
	if r.Header.Get("Accept") != "application/vnd.git-lfs+json" || json.NewDecoder(r.Body).Decode(&batch) != nil || len(batch.Objects) > 100 {
		http.Error(w, "not a batch", http.StatusUnprocessableEntity)
		return
	}
	for _, object := range batch.Objects {
		if _, found := l.objects.Load(object["oid"]); !found {
			object["error"] = map[string]any{"code": http.StatusNotFound, "message": "Object does not exist"}
			continue
		}
		download := map[string]any{"href": fmt.Sprint(l.storage(), "/", object["oid"]), "header": map[string]string{"X-Grant": downloadGrant}}
		object["actions"] = map[string]any{"download": download}
	}
	_ = json.NewEncoder(w).Encode(batch)
}

// download refuses the repository's credentials, which must not come here.
func (l *LFS) download(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Grant") != downloadGrant || r.Header.Get("Authorization") != "" {
		http.Error(w, "wrong headers", http.StatusBadRequest)
		return
	}
	l.Downloads.Add(1)
	content, _ := l.objects.Load(path.Base(r.URL.Path))
	_, _ = fmt.Fprint(w, content)
}
