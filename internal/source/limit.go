package source

import (
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	flagFileSize    = "--max-file-size"
	flagPackSize    = "--max-fetch-size"
	flagArchiveSize = "--max-archive-size"
)

// LimitError says that an input is too large. Asking again gives the same answer.
type LimitError struct {
	Bytes int64
	Flag  string
}

func (e *LimitError) Error() string {
	size := resource.NewQuantity(e.Bytes, resource.BinarySI)
	return fmt.Sprintf("exceeds the size limit of %s: make it smaller, or raise %s", size, e.Flag)
}

// limit fails where io.LimitReader would cut the input short in silence.
func limit(r io.Reader, bytes int64, flag string) io.Reader {
	return &limitedReader{r: r, left: bytes, err: &LimitError{Bytes: bytes, Flag: flag}}
}

type limitedReader struct {
	r    io.Reader
	left int64
	err  error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.left -= int64(n)
	if l.left < 0 {
		return 0, l.err
	}
	return n, err
}

// spoolFile is a temporary file with no name. Its space is freed when the last
// snapshot that uses it is collected, or the process dies, so nothing cleans up.
func spoolFile() (*os.File, error) {
	file, err := os.CreateTemp("", "flotilla-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
