package source

import (
	"errors"
	"io/fs"
	"testing"
)

func TestContentCacheKeepsOnlyWhatFits(t *testing.T) {
	for _, test := range []struct {
		name       string
		size, held int
		err        error
		wantReads  int
	}{
		{name: "a small file", size: maxKeptFileBytes, wantReads: 1},
		{name: "a large file", size: maxKeptFileBytes + 1, wantReads: 2},
		{name: "a full cache", size: 1, held: maxKeptBytes, wantReads: 2},
		{name: "a failed read", err: fs.ErrPermission, wantReads: 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			var cache contentCache[string]
			cache.bytes.Store(int64(test.held))
			reads := 0
			for range 2 {
				data, err := cache.get("file", func() ([]byte, error) {
					reads++
					return make([]byte, test.size), test.err
				})
				if len(data) != test.size || !errors.Is(err, test.err) {
					t.Fatalf("got %d bytes and %v, want %d and %v", len(data), err, test.size, test.err)
				}
			}
			if reads != test.wantReads {
				t.Errorf("read it %d times, want %d", reads, test.wantReads)
			}
		})
	}
}
