package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const (
	socketProtocol = "flotilla"
	// heartbeatInterval lets a page tell a quiet fleet from a dead connection, and keeps proxies from closing it.
	heartbeatInterval = 5 * time.Second
	sendTimeout       = 30 * time.Second
	// maxStreams is for one session. A page holds up to four, and a dialog more.
	maxStreams = 100
)

// socket carries JSON messages to a page. An empty object is a heartbeat, and one with an error is the last.
type socket struct {
	ctx        context.Context
	connection *websocket.Conn
}

func (s socket) send(message any) error {
	encoded, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return s.sendEncoded(encoded)
}

func (s socket) sendEncoded(message []byte) error {
	ctx, cancel := context.WithTimeout(s.ctx, sendTimeout)
	defer cancel()
	return s.connection.Write(ctx, websocket.MessageText, message)
}

// streamer sends until its request's context ends. If it returns nil before that, the stream is complete.
type streamer func(*http.Request, *viewer, socket) error

func (s *server) stream(run streamer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := s.authenticate(r)
		if v == nil {
			s.refuseStranger(w)
			return
		}
		// Accept refuses a page of another origin.
		options := &websocket.AcceptOptions{Subprotocols: []string{socketProtocol}}
		if s.trustedHost != "" {
			options.OriginPatterns = []string{s.trustedHost}
		}
		connection, err := websocket.Accept(w, r, options)
		if err != nil {
			return
		}
		defer connection.CloseNow() //nolint:errcheck // It may be closed already.

		ctx, cancel := context.WithCancel(connection.CloseRead(r.Context()))
		defer cancel()
		out := socket{ctx: ctx, connection: connection}
		go keepAlive(out, v, cancel)

		defer v.streams.Add(-1)
		if v.streams.Add(1) > maxStreams {
			err = fmt.Errorf("you have more than %d streams open: close some tabs", maxStreams)
		} else {
			err = run(r.WithContext(ctx), v, out)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			_ = out.send(map[string]string{"error": err.Error()})
		}
		_ = connection.Close(websocket.StatusNormalClosure, "")
	})
}

// keepAlive ends the stream with its viewer's session.
func keepAlive(out socket, v *viewer, end context.CancelFunc) {
	defer end()
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-out.ctx.Done():
			return
		case <-v.ended:
			return
		case <-ticker.C:
		}
		if out.sendEncoded([]byte("{}")) != nil {
			return
		}
	}
}

// pause reports whether the context has outlasted the time.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
