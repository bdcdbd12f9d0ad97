package ui

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// serverOfTwo takes the query's "who" for the session.
func serverOfTwo() (*server, map[string]*viewer) {
	viewers := map[string]*viewer{"ann": {}, "ben": {}}
	return &server{authenticate: func(r *http.Request) *viewer { return viewers[r.FormValue("who")] }}, viewers
}

func TestASessionHasALimitOfRequests(t *testing.T) {
	s, _ := serverOfTwo()
	started, release := make(chan struct{}), make(chan struct{})
	handler := s.answer(func(r *http.Request, _ *viewer) (any, error) {
		if r.URL.Path == "/slow" {
			started <- struct{}{}
			<-release
		}
		return struct{}{}, nil
	})
	statusOf := func(address string) int {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
		return response.Code
	}

	var slow sync.WaitGroup
	for range maxRequests {
		slow.Go(func() { assert.Equal(t, http.StatusOK, statusOf("/slow?who=ann")) })
		scope.Receive(t, started)
	}
	assert.Equal(t, http.StatusTooManyRequests, statusOf("/?who=ann"))
	assert.Equal(t, http.StatusOK, statusOf("/?who=ben"))
	close(release)
	slow.Wait()
	assert.Equal(t, http.StatusOK, statusOf("/?who=ann"))
}

func TestASessionHasALimitOfStreams(t *testing.T) {
	s, viewers := serverOfTwo()
	web := httptest.NewServer(s.stream(func(r *http.Request, _ *viewer, out socket) error {
		err := out.send("open")
		<-r.Context().Done()
		return err
	}))
	t.Cleanup(web.Close)
	open := func(who string) (*websocket.Conn, string) {
		connection, _, err := websocket.Dial(t.Context(), web.URL+"?who="+who, nil) //nolint:bodyclose // The library closes it.
		require.NoError(t, err)
		t.Cleanup(func() { _ = connection.CloseNow() })
		_, message, err := connection.Read(t.Context())
		require.NoError(t, err)
		return connection, string(message)
	}

	var last *websocket.Conn
	for range maxStreams {
		var message string
		last, message = open("ann")
		require.Equal(t, `"open"`, message)
	}
	refused, message := open("ann")
	assert.Contains(t, message, "more than 100 streams")
	_, message = open("ben")
	assert.Equal(t, `"open"`, message)

	require.NoError(t, refused.CloseNow())
	require.NoError(t, last.CloseNow())
	require.Eventually(t, func() bool { return viewers["ann"].streams.Load() == maxStreams-1 }, time.Minute, time.Millisecond)
	_, message = open("ann")
	assert.Equal(t, `"open"`, message)
}
