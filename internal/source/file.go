package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
)

// fileOrigin is one file at a URL, such as a chart's values.
type fileOrigin struct {
	url    string
	client *http.Client
	limits Limits
}

func (*fileOrigin) fixed(Ref, *Snapshot) bool { return false }

func (f *fileOrigin) begin(ctx context.Context) (resolver, error) {
	body, err := download(ctx, f.client, f.url)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(limit(body, f.limits.FileBytes, flagFileSize))
	if err != nil {
		return nil, err
	}

	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	return func(_ Ref, held *Snapshot) (*Snapshot, error) {
		if held.isArchive(digest) {
			return held, nil
		}
		return f.snapshot(data, digest)
	}, nil
}

func (f *fileOrigin) snapshot(data []byte, digest string) (*Snapshot, error) {
	file, err := newArchive(f.limits)
	if err != nil {
		return nil, err
	}
	if err := file.add(FileName, 0, bytes.NewReader(data)); err != nil {
		return nil, err
	}
	return file.snapshot(digest, digest), nil
}
