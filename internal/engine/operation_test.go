package engine

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func markedTerminating(s *scenario) {
	s.app.Status.OperationState.Phase = v1alpha1.OperationTerminating
}

func TestOperationState(t *testing.T) {
	terminated := func(s *scenario) { s.operation().terminate() }
	replaced := func(s *scenario) { s.operation().Replace() }
	statusIsEmptied := func(s *scenario) {
		s.app.Status.OperationState = &v1alpha1.OperationState{Phase: v1alpha1.OperationRunning}
	}
	cases := map[string]struct {
		events events
		want   State
	}{
		"a new app":                               {events{}, Idle},
		"a request":                               {events{asksForSync}, Requested},
		"a request after a sync":                  {events{syncSucceeds, asksForSync}, Requested},
		"a request that was claimed":              {events{asksForSync, syncStarts}, Running},
		"a try failed, with retries left":         {events{syncStarts, tryFails}, AwaitingRetry},
		"a try failed, with no retries":           {events{asksForSync, syncStarts, tryFails}, Idle},
		"the request was removed":                 {events{syncStarts, requestIsRemoved}, Withdrawn},
		"the request was overwritten":             {events{syncStarts, asksForDryRun}, Withdrawn},
		"the phase was set to Terminating":        {events{syncStarts, markedTerminating}, Withdrawn},
		"a termination takes its request along":   {events{syncStarts, markedTerminating, terminated}, Idle},
		"a termination leaves a newer request":    {events{syncStarts, asksForDryRun, terminated}, Requested},
		"an automated sync was replaced":          {events{syncStarts, replaced}, Idle},
		"a person's sync was replaced":            {events{asksForSync, syncStarts, replaced}, Requested},
		"someone stored a phase and nothing else": {events{statusIsEmptied}, Withdrawn},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, scenarioAfter(t, c.events).operation().State())
		})
	}
}

func TestOperationTransitions(t *testing.T) {
	waysTo := map[State]events{
		Idle:          {syncSucceeds},
		Requested:     {asksForSync},
		Running:       {syncStarts},
		AwaitingRetry: {syncStarts, tryFails},
		Withdrawn:     {syncStarts, requestIsRemoved},
	}
	cases := map[string]struct {
		call func(Operation)
		from []State
		to   State
	}{
		"Start":     {func(o Operation) { o.Start(Inputs{}, nil, nil) }, []State{Requested}, Running},
		"succeed":   {func(o Operation) { o.succeed("") }, []State{Running}, Idle},
		"fail":      {func(o Operation) { o.fail("") }, []State{Running}, AwaitingRetry},
		"Retry":     {Operation.Retry, []State{AwaitingRetry}, Running},
		"Abandon":   {func(o Operation) { o.Abandon(v1alpha1.OperationError, "") }, []State{Running, AwaitingRetry, Withdrawn}, Idle},
		"terminate": {Operation.terminate, []State{Withdrawn}, Idle},
	}
	require.Len(t, cases, len(transitions))
	for name, c := range cases {
		for state, way := range waysTo {
			t.Run(name+" when "+string(state), func(t *testing.T) {
				operation := scenarioAfter(t, way).operation()
				if !slices.Contains(c.from, state) {
					assert.PanicsWithValue(t, "an operation that is "+string(state)+" cannot "+name, func() { c.call(operation) })
					return
				}
				c.call(operation)
				assert.Equal(t, c.to, operation.State())
			})
		}
	}
}

func TestAutomatedSyncIsRetriedFiveTimes(t *testing.T) {
	state := scenarioAfter(t, events{syncFails}).app.Status.OperationState

	assert.Equal(t, v1alpha1.OperationFailed, state.Phase)
	assert.Equal(t, "the PreSync hook failed (retried 5 times)", state.Message)
}

func TestRetryIsNeverEarlyAndBeginsWithNoResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(300 * time.Millisecond)
		s := scenarioAfter(t, events{syncStarts, firstObjectIsApplied, tryFails})
		assert.Equal(t, 5700*time.Millisecond, time.Until(s.operation().RetryAt()))

		s.operation().Retry()
		assert.Empty(t, s.app.Status.OperationState.SyncResult.Resources)
	})
}

func TestRetryDelay(t *testing.T) {
	cases := map[string]struct {
		backoff *v1alpha1.Backoff
		retry   int64
		want    time.Duration
	}{
		"the first":                 {retry: 1, want: 5 * time.Second},
		"it doubles":                {retry: 3, want: 20 * time.Second},
		"it is capped":              {retry: 5000, want: 3 * time.Minute},
		"a plain number is seconds": {backoff: &v1alpha1.Backoff{Duration: "2", Factor: new(int64(3))}, retry: 3, want: 18 * time.Second},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			delay, err := retryDelay(c.backoff, c.retry)
			require.NoError(t, err)
			assert.Equal(t, c.want, delay)
		})
	}
}

func TestUnreadableBackoffEndsTheOperation(t *testing.T) {
	s := newScenario(t)
	s.app.Spec.SyncPolicy.Retry = &v1alpha1.RetryStrategy{Limit: -1, Backoff: &v1alpha1.Backoff{Duration: "soon"}}

	syncFails(s)

	assert.Contains(t, s.app.Status.OperationState.Message, "not retried: correct retry.backoff")
}

func TestHistoryHasOnlyTheLatestWholeSyncsThatSucceeded(t *testing.T) {
	s := newScenario(t)
	s.app.Spec.RevisionHistoryLimit = new(int64(2))
	for _, request := range []event{asksForSync, asksForSync, asksForSync, asksForDryRun, asksForOneObject} {
		request(s)
		syncSucceeds(s)
	}
	asksForSync(s)
	syncFails(s)

	history := s.app.Status.History
	require.Len(t, history, 2)
	assert.EqualValues(t, 1, history[0].ID)
	assert.EqualValues(t, 2, history[1].ID)
}

func TestStatusDoesNotRepeatTheManifestsOfARequest(t *testing.T) {
	s := scenarioAfter(t, events{personAsks(v1alpha1.SyncOperation{Manifests: []string{"a Secret"}}), syncStarts})

	assert.Empty(t, s.app.Status.OperationState.Operation.Sync.Manifests)
}

func TestRequestCannotSetTheLastAttempt(t *testing.T) {
	s := scenarioAfter(t, events{asksForSync})
	s.app.Operation.Info = []v1alpha1.Info{{Name: infoLastAttempt, Value: `{"outcome":"Succeeded"}`}}

	syncFails(s)

	assert.Equal(t, Failed, LastAttempt(s.app).Outcome)
}
