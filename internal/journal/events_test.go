package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

var webApp = corev1.ObjectReference{Kind: "Application", Namespace: "argocd", Name: "web"}

// apiServer stores Events. It answers without a socket, so that a test's clock can run ahead.
type apiServer struct {
	mu sync.Mutex
	// refusal gives the status code with which to refuse an Event, or zero.
	refusal func(corev1.Event) int
	stored  []corev1.Event
}

func (s *apiServer) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var event corev1.Event
	if json.NewDecoder(request.Body).Decode(&event) != nil {
		response.WriteHeader(http.StatusBadRequest)
		return
	}
	if code := s.refusal(event); code != 0 {
		response.WriteHeader(code)
		return
	}
	s.stored = append(s.stored, event)
	response.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprint(response, "{}")
}

func (s *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

func (s *apiServer) messages() []string {
	synctest.Wait()
	var messages []string
	for _, event := range s.stored {
		messages = append(messages, event.Message)
	}
	return messages
}

func acceptAll(corev1.Event) int { return 0 }

// fixture is a Journal about webApp, and all that it writes to. It needs a synctest bubble.
type fixture struct {
	Journal
	server *apiServer
	logged *bytes.Buffer
	// stop returns once Run has.
	stop func()
}

func newFixture(t *testing.T, refusal func(corev1.Event) int) fixture {
	server := &apiServer{refusal: refusal}
	config := &rest.Config{Host: "http://cluster.test", Transport: server, QPS: -1}
	config.ContentType = "application/json"
	client, err := typedcorev1.NewForConfig(config)
	require.NoError(t, err)

	logged := &bytes.Buffer{}
	log := slog.New(slog.NewTextHandler(logged, nil))
	events := NewEvents(client, log)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { events.Run(ctx) })
	stop := func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return fixture{Journal: New(log, events, "app", webApp), server: server, logged: logged, stop: stop}
}

func TestBurstAboutOneObjectLosesNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const burst = 3000
		f := newFixture(t, acceptAll)

		for i := range burst {
			f.Event(ReasonOperationCompleted, fmt.Sprint(i))
		}

		assert.Equal(t, burst, sets.New(f.server.messages()...).Len())
		names := sets.New[string]()
		for _, event := range f.server.stored {
			names.Insert(event.Name)
		}
		assert.Equal(t, burst, names.Len())
	})
}

func TestWhichRefusalsAreRetried(t *testing.T) {
	cases := map[string]struct {
		code int
		want []string
	}{
		"the server failed":               {http.StatusInternalServerError, []string{"first", "second"}},
		"the server is unavailable":       {http.StatusServiceUnavailable, []string{"first", "second"}},
		"the server is busy":              {http.StatusTooManyRequests, []string{"first", "second"}},
		"not in a terminating namespace":  {http.StatusForbidden, []string{"second"}},
		"not in a namespace that is gone": {http.StatusNotFound, []string{"second"}},
		"not if it is invalid":            {http.StatusUnprocessableEntity, []string{"second"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				recoversAt := time.Now().Add(3 * time.Minute)
				f := newFixture(t, func(event corev1.Event) int {
					if event.Message == "first" && time.Now().Before(recoversAt) {
						return c.code
					}
					return 0
				})

				f.Event(ReasonDeleted, "first")
				f.Event(ReasonDeleted, "second")
				time.Sleep(time.Until(recoversAt) + maxRetry)

				assert.Equal(t, c.want, f.server.messages())
				wasDropped := len(c.want) == 1
				assert.Equal(t, wasDropped, strings.Contains(f.logged.String(), "Could not record an Event"))
			})
		})
	}
}

func TestDeletionsAndWarningsDoNotWaitBehindRoutineEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(event corev1.Event) int {
			if event.Message == "stuck" {
				return http.StatusServiceUnavailable
			}
			return 0
		})

		f.Event(ReasonOperationCompleted, "stuck")
		f.Event(ReasonDeleted, "a deletion")
		f.WarningEvent(ReasonDegraded, "a warning")

		assert.Equal(t, []string{"a deletion", "a warning"}, f.server.messages())
	})
}

func TestStoppingProcessWritesWhatIsLeftButDoesNotWaitLong(t *testing.T) {
	cases := map[string]struct {
		outage, wantDelay time.Duration
		want              []string
	}{
		"a short outage": {outage: firstRetry, wantDelay: firstRetry, want: []string{"first", "second"}},
		"a long outage":  {outage: time.Hour, wantDelay: flushTime},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				f := newFixture(t, func(corev1.Event) int {
					if time.Since(start) < c.outage {
						return http.StatusServiceUnavailable
					}
					return 0
				})
				f.Event(ReasonDeleted, "first")
				f.Event(ReasonDeleted, "second")

				f.stop()

				assert.Equal(t, c.want, f.server.messages())
				assert.Equal(t, c.wantDelay, time.Since(start))
			})
		})
	}
}

func TestEventAboutTheLongestNameHasAValidName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, acceptAll)
		f.subject.Name = strings.Repeat("a-", 126) + "a"

		f.Event(ReasonDeleted, "deleted")

		require.Len(t, f.server.messages(), 1)
		assert.Empty(t, validation.IsDNS1123Subdomain(f.server.stored[0].Name))
	})
}
