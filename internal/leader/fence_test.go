package leader

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var (
	held    = resourcelock.LeaderElectionRecord{HolderIdentity: "this-replica"}
	givenUp = resourcelock.LeaderElectionRecord{}
)

// lease is a lock whose writes take a set time, and give a set result.
type lease struct {
	resourcelock.Interface
	latency time.Duration
	err     error
	writes  int
}

func (l *lease) Identity() string { return held.HolderIdentity }

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.Update(ctx, record)
}

func (l *lease) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	l.writes++
	time.Sleep(l.latency)
	return l.err
}

// cluster is a transport that counts the requests which reach it.
type cluster struct{ requests int }

func (c *cluster) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests++
	return &http.Response{Body: http.NoBody}, nil
}

// passes reports whether the fence lets a request through.
func passes(t *testing.T, fence *Fence, method string) bool {
	t.Helper()
	var behind cluster
	response, err := Terms{fence.Term}.Wrap(&behind).RoundTrip(httptest.NewRequest(method, "/api", nil))
	if behind.requests == 0 {
		require.ErrorIs(t, err, ErrLeaseLost)
		return false
	}
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return true
}

func elect(t *testing.T) (*Fence, *lease) {
	lock := &lease{}
	fence := NewFence(lock)
	require.NoError(t, fence.Create(t.Context(), held))
	return fence, lock
}

func TestLeaderOnlyReadsOnceItsLeaseMayHaveRunOut(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		t.Run(method, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fence, _ := elect(t)

				time.Sleep(RenewDeadline - time.Millisecond)
				assert.True(t, passes(t, fence, method))

				time.Sleep(time.Millisecond)
				assert.False(t, passes(t, fence, method))
				assert.True(t, passes(t, fence, http.MethodGet))
			})
		})
	}
}

func TestWhichRenewalsExtendTheTimeToWrite(t *testing.T) {
	cases := map[string]struct {
		latency time.Duration
		err     error
		want    bool
	}{
		"one that succeeds":                      {want: true},
		"not one that fails":                     {err: errors.New("conflict")},
		"not one during which the process froze": {latency: time.Minute},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fence, lock := elect(t)
				time.Sleep(RenewDeadline)
				lock.latency = c.latency
				lock.err = c.err

				require.ErrorIs(t, fence.Update(t.Context(), held), c.err)

				assert.Equal(t, c.want, passes(t, fence, http.MethodDelete))
			})
		})
	}
}

func TestWriteWaitsForALateRenewal(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		wantSent bool
		wantWait time.Duration
	}{
		"that succeeds": {wantSent: true, wantWait: time.Second},
		"that fails":    {err: errors.New("conflict"), wantWait: safetyMargin},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fence, lock := elect(t)
				time.Sleep(RenewDeadline)
				lock.latency = time.Second
				lock.err = c.err
				began := time.Now()
				go func() { assert.ErrorIs(t, fence.Update(t.Context(), held), c.err) }()

				assert.Equal(t, c.wantSent, passes(t, fence, http.MethodDelete))
				assert.WithinRange(t, time.Now(), began.Add(c.wantWait), began.Add(c.wantWait+renewalPoll))
			})
		})
	}
}

func TestLeaseThatRunsOutWhileAWriteWaitsForAnotherStopsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		renewed, neglected := NewTerm(9*time.Second), NewTerm(10*time.Second)
		succeed := func() error { return nil }
		require.NoError(t, renewed.Renew(succeed))
		require.NoError(t, neglected.Renew(succeed))
		time.Sleep(6 * time.Second)
		time.AfterFunc(2*time.Second, func() { assert.NoError(t, renewed.Renew(succeed)) })

		assert.ErrorIs(t, Terms{neglected, renewed}.Confirm(t.Context()), ErrLeaseLost)
	})
}

func TestLeaderThatWasFrozenNeverLeadsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fence, lock := elect(t)
		time.Sleep(LeaseDuration + time.Millisecond)

		require.ErrorIs(t, fence.Update(t.Context(), held), ErrLeaseLost)
		require.ErrorIs(t, fence.Update(t.Context(), givenUp), ErrLeaseLost, "the Lease may be another replica's by now")

		assert.Equal(t, 1, lock.writes)
		assert.False(t, passes(t, fence, http.MethodDelete))
	})
}

func TestGivingTheLeaseUpEndsWritesAtOnce(t *testing.T) {
	for name, replyErr := range map[string]error{"with a reply": nil, "with the reply lost": errors.New("timeout")} {
		t.Run(name, func(t *testing.T) {
			fence, lock := elect(t)
			lock.err = replyErr

			require.ErrorIs(t, fence.Update(t.Context(), givenUp), replyErr)

			assert.Equal(t, 2, lock.writes)
			assert.False(t, passes(t, fence, http.MethodPatch))
		})
	}
}

func TestShutdownEndsTheWaitForALateRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fence, _ := elect(t)
		time.Sleep(RenewDeadline)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)

		assert.ErrorIs(t, Terms{fence.Term}.Confirm(ctx), context.Canceled)
	})
}

func TestStandbyCanTakeOverHoweverLongItHasWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := &lease{err: errors.New("conflict")}
		fence := NewFence(lock)
		require.Error(t, fence.Update(t.Context(), held))
		time.Sleep(time.Hour)
		assert.True(t, passes(t, fence, http.MethodPatch), "its own Lease fences it")

		lock.err = nil
		require.NoError(t, fence.Update(t.Context(), held))
		assert.True(t, passes(t, fence, http.MethodPatch))
	})
}

// slowConnection reads a request's body only after a delay.
type slowConnection struct{ delay time.Duration }

func (c slowConnection) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(c.delay)
	_, err := io.ReadAll(request.Body)
	return nil, err
}

func TestRequestThatWasUnderWayWhenTheProcessFrozeIsNotSent(t *testing.T) {
	for delay, want := range map[time.Duration]error{time.Second: nil, time.Minute: ErrLeaseLost} {
		synctest.Test(t, func(t *testing.T) {
			fence, _ := elect(t)
			request := httptest.NewRequest(http.MethodDelete, "/api", strings.NewReader("{}"))

			_, err := Terms{fence.Term}.Wrap(slowConnection{delay}).RoundTrip(request) //nolint:bodyclose // There is no response.

			assert.ErrorIs(t, err, want)
		})
	}
}
