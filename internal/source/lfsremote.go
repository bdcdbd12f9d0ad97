package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	lfsMediaType = "application/vnd.git-lfs+json"
	// lfsBatchSize is the most that GitHub takes.
	lfsBatchSize     = 100
	maxLFSReplyBytes = 16 << 20
)

// lfsAction is an address, and the headers to send to it.
type lfsAction struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

// lfsObject is a server's answer for one pointer.
type lfsObject struct {
	OID     string `json:"oid"`
	Actions struct {
		Download *lfsAction `json:"download"`
	} `json:"actions"`
}

// lfsServer speaks the batch API of Git LFS.
type lfsServer struct {
	api lfsAction
	// client adds the repository's credentials on the repository's host. plain adds none, for an action that brings its own.
	client, plain *http.Client
}

// downloadLargeFiles keeps what it has got before a failure, so that the next attempt goes on from there.
// It passes over the files that the server does not offer.
func (g *gitOrigin) downloadLargeFiles(ctx context.Context, tree *Snapshot, missing []pointer, names pointersIn) error {
	if len(missing) == 0 {
		return nil
	}
	server, err := g.remote.lfsServer(ctx, tree)
	if err != nil {
		return fmt.Errorf("its Git LFS server: %s", lfsCause(err))
	}
	spool, err := spoolFile()
	if err != nil {
		return err
	}

	var offset int64
	for batch := range slices.Chunk(missing, lfsBatchSize) {
		objects, err := server.locate(ctx, batch)
		if err != nil {
			return fmt.Errorf("its Git LFS server: %s", lfsCause(err))
		}
		for _, p := range batch {
			action := objects[p.OID].Actions.Download
			if action == nil {
				continue
			}
			if err := server.download(ctx, p, action, spool); err != nil {
				return fmt.Errorf("%s, in Git LFS: %s", names[p], lfsCause(err))
			}
			g.lfs.files[p] = largeFile{spool: spool, offset: offset}
			g.lfs.bytes += p.Size
			offset += p.Size
		}
	}
	return nil
}

// lfsCause leaves the address out, which may be signed. It is text, or its status would be taken for the repository's own.
func lfsCause(err error) string {
	if wrapped, isWrapped := errors.AsType[*url.Error](err); isWrapped {
		return wrapped.Err.Error()
	}
	return err.Error()
}

// lfsServer is the one that .lfsconfig names, or else the repository's own.
func (r *gitRemote) lfsServer(ctx context.Context, tree *Snapshot) (*lfsServer, error) {
	named, err := namedLFSServer(tree)
	if err != nil {
		return nil, err
	}
	if named != "" {
		r, err = r.related(named)
		if err != nil {
			return nil, err
		}
	}

	server := &lfsServer{client: r.client}
	address := strings.TrimRight(r.endpoint.String(), "/")
	switch {
	case r.client == nil:
		server.api, err = r.authenticateLFS(ctx)
	case named != "":
		server.api.Href = address
	default:
		server.api.Href = strings.TrimSuffix(address, ".git") + ".git/info/lfs"
	}
	if err != nil {
		return nil, err
	}

	anonymous := r.access
	anonymous.URL = server.api.Href
	anonymous.Credentials = settings.Credentials{TLSClientCertData: r.access.TLSClientCertData, TLSClientCertKey: r.access.TLSClientCertKey}
	server.plain, err = newHTTPClient(anonymous, r.options)
	server.client = cmp.Or(server.client, server.plain)
	return server, err
}

func namedLFSServer(tree *Snapshot) (string, error) {
	data, err := tree.ReadFile(".lfsconfig")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	parsed := config.New()
	if err := config.NewDecoder(bytes.NewReader(withoutByteOrderMark(data))).Decode(parsed); err != nil {
		return "", fmt.Errorf(".lfsconfig: %w", err)
	}
	return cmp.Or(parsed.Section("lfs").Option("url"), parsed.Section("remote").Subsection("origin").Option("lfsurl")), nil
}

// send makes a request that must be answered with 200. The caller closes the body.
func (s *lfsServer) send(request *http.Request, header map[string]string) (io.ReadCloser, error) {
	for name, value := range header {
		request.Header.Set(name, value)
	}
	client := s.client
	if request.Header.Get("Authorization") != "" {
		client = s.plain
	}
	return open(client, request)
}

// locate asks where the files are. The result is by OID.
func (s *lfsServer) locate(ctx context.Context, batch []pointer) (map[string]lfsObject, error) {
	question, err := json.Marshal(struct {
		Operation string    `json:"operation"`
		Transfers []string  `json:"transfers"`
		Objects   []pointer `json:"objects"`
	}{"download", []string{"basic"}, batch})
	if err != nil {
		return nil, err
	}
	address := strings.TrimRight(s.api.Href, "/") + "/objects/batch"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", lfsMediaType)
	request.Header.Set("Content-Type", lfsMediaType)
	body, err := s.send(request, s.api.Header)
	if err != nil {
		return nil, fmt.Errorf("%s: check that it has LFS turned on, and the credentials", lfsCause(err))
	}
	defer body.Close()

	var reply struct {
		Objects []lfsObject `json:"objects"`
	}
	if json.NewDecoder(io.LimitReader(body, maxLFSReplyBytes)).Decode(&reply) != nil {
		return nil, errors.New("its reply is not that of Git LFS: check the address in .lfsconfig")
	}
	objects := map[string]lfsObject{}
	for _, object := range reply.Objects {
		objects[object.OID] = object
	}
	return objects, nil
}

func (s *lfsServer) download(ctx context.Context, p pointer, action *lfsAction, to *os.File) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, action.Href, nil)
	if err != nil {
		return err
	}
	body, err := s.send(request, action.Header)
	if err != nil {
		return err
	}
	defer body.Close()

	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, sum), io.LimitReader(body, p.Size+1))
	if err != nil {
		return err
	}
	if size != p.Size || fmt.Sprintf("%x", sum.Sum(nil)) != p.OID {
		return errors.New("what the server sent does not match the pointer's size and checksum")
	}
	return nil
}
