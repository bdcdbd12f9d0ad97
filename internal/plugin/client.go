package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
)

// sidecar is a Runner, by the path of its socket.
type sidecar string

func (s sidecar) Run(ctx context.Context, call Call, files Files) ([]byte, error) {
	// The sidecar keeps the time limit itself, and can then say what the command printed. This one is for a sidecar that is stuck.
	tooSlow := fmt.Errorf("no answer came within the time limit of %s", call.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, call.Timeout+2*stopGrace, tooSlow)
	defer cancel()

	var unreadable atomic.Pointer[error]
	body := stream(func(out io.Writer) error {
		err := writeRequest(out, call, files)
		if err != nil && !errors.Is(err, io.ErrClosedPipe) {
			unreadable.Store(&err)
		}
		return err
	})
	defer body.Close()

	status, reply, err := s.post(ctx, body)
	switch {
	case unreadable.Load() != nil:
		return nil, fmt.Errorf("the repository cannot be sent: %w", *unreadable.Load())
	case err != nil:
		return nil, fmt.Errorf("its sidecar does not answer: see that container's state and log: %w", err)
	case len(reply) > maxOutputBytes:
		return nil, errFlood
	case status != http.StatusOK:
		return nil, errors.New(strings.TrimSpace(string(reply)))
	}
	return reply, nil
}

func writeRequest(out io.Writer, call Call, files Files) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	if err := json.NewEncoder(buffered).Encode(call); err != nil {
		return err
	}
	if err := files(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

func (s sidecar) post(ctx context.Context, body io.Reader) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://sidecar/", body)
	if err != nil {
		return 0, nil, err
	}
	transport := &http.Transport{
		DisableKeepAlives:  true,
		DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", string(s))
		},
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(io.LimitReader(response.Body, maxOutputBytes+1))
	return response.StatusCode, reply, err
}
