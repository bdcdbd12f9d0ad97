package promotion_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// story is a follower that runs c0, and the leaders that it sees. Each step goes through the stored annotation.
type story struct {
	*testing.T
	promotion.Situation
	app *argo.Application
}

func newStory(t *testing.T, policy promotion.Policy, leaders ...string) *story {
	policy.Leader = leaders[0]
	s := &story{T: t, app: &argo.Application{Spec: argo.ApplicationSpec{Source: &argo.ApplicationSource{}}}}
	s.app.Name = "web-prod"
	s.app.Labels = map[string]string{flotilla.LabelEnvironment: "prod"}
	policy.Annotate(s.app)
	s.Policy = policy
	s.Now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	s.Newest = &promotion.Version{Revision: "c0", Digest: "own-0"}
	s.Record.Current = &promotion.Version{Revision: "c0", Digest: "own-0"}
	for i, name := range leaders {
		leader := promotion.Leader{Name: name, Known: true, Standing: promotion.Standing{Runs: "0", Newest: "0"}}
		leader.Healthy = promotion.Period{Digest: "0", From: s.Now.Add(-time.Hour)}
		if i+1 < len(leaders) {
			leader.Follows = leaders[i+1]
		}
		s.Leaders = append(s.Leaders, leader)
	}
	return s
}

func (s *story) step() {
	require.NoError(s, promotion.Advance(s.Situation).Store(s.app))
	s.Record = promotion.Read(s.app)
	s.Request = promotion.Request{}
}

// commit changes the follower to a version, and each leader whose version is not empty.
func (s *story) commit(revision, own string, ofLeaders ...string) {
	s.Newest = &promotion.Version{Revision: revision, Digest: "own-" + own}
	for i, digest := range ofLeaders {
		leader := &s.Leaders[i]
		if digest == "" {
			continue
		}
		leader.Newest = digest
		if leader.Follows != "" {
			leader.Waiting = append(leader.Waiting, digest)
			leader.NewestNeeds = ofLeaders[i+1]
			continue
		}
		leader.Runs = digest
		if leader.Healthy.To.IsZero() {
			leader.Healthy.To = s.Now
		}
	}
	s.step()
}

func (s *story) healthy(leader int, digest string) {
	s.Leaders[leader].Runs = digest
	s.Leaders[leader].Healthy = promotion.Period{Digest: digest, From: s.Now}
	s.step()
}

func (s *story) degraded(leader int) {
	s.Leaders[leader].Healthy.To = s.Now
	s.after(time.Second)
}

func (s *story) after(delay time.Duration) {
	s.Now = s.Now.Add(delay)
	s.step()
}

func (s *story) runs(revision string) {
	s.Helper()
	assert.Equal(s, revision, s.Record.Current.Revision)
}

func (s *story) says(words string) {
	s.Helper()
	assert.Contains(s, s.Describe(s.app), words)
}

func TestAdvance(t *testing.T) {
	soak := promotion.Policy{Soak: 30 * time.Minute}
	manual := promotion.Policy{Manual: true}
	tests := []struct {
		name    string
		policy  promotion.Policy
		isChain bool
		tell    func(*story)
	}{
		{name: "a commit waits until the leader is healthy at it", tell: func(s *story) {
			s.commit("c1", "1", "1")
			s.runs("c0")
			s.says("c1 waits until it is Synced and Healthy in staging")
			s.healthy(0, "1")
			s.runs("c1")
			assert.False(s, s.IsBehind())
		}},
		{name: "a commit for the follower alone passes at once", tell: func(s *story) {
			s.commit("c1", "1")
			s.runs("c1")
		}},
		{name: "health from before a commit does not prove it", tell: func(s *story) {
			s.degraded(0)
			s.commit("c1", "1")
			s.runs("c0")
			s.healthy(0, "0")
			s.runs("c1")
		}},
		{name: "a leader that was rolled back proves nothing newer", tell: func(s *story) {
			s.commit("c1", "1", "1")
			s.healthy(0, "0")
			s.runs("c0")
		}},
		{name: "a leader that has yet to see the commit proves nothing", tell: func(s *story) {
			s.Leaders[0].Known = false
			s.commit("c1", "1")
			s.runs("c0")
		}},
		{name: "health that the follower did not see at the time still counts", tell: func(s *story) {
			s.commit("c1", "1", "1")
			s.Leaders[0].Healthy = promotion.Period{Digest: "1", From: s.Now}
			s.commit("c2", "2", "2")
			s.runs("c1")
		}},
		{name: "a revert leaves nothing to wait for", policy: manual, tell: func(s *story) {
			s.commit("c1", "1")
			s.commit("c2", "0")
			assert.Empty(s, s.Record.Waiting)
		}},
		{name: "a soak must be unbroken", policy: soak, tell: func(s *story) {
			s.commit("c1", "1", "1")
			s.healthy(0, "1")
			s.says("c1 soaks in staging until 2026-01-01T12:30:00Z")
			s.after(29 * time.Minute)
			s.degraded(0)
			s.healthy(0, "1")
			s.after(29 * time.Minute)
			s.runs("c0")
			s.after(time.Minute)
			s.runs("c1")
		}},
		{name: "a new version of the leader begins a new soak", policy: soak, tell: func(s *story) {
			s.commit("c1", "1")
			s.after(20 * time.Minute)
			s.commit("c2", "1", "2")
			s.healthy(0, "2")
			s.after(20 * time.Minute)
			s.runs("c0")
			s.after(10 * time.Minute)
			s.runs("c2")
		}},
		{name: "commits for the follower alone do not put each other off", policy: soak, tell: func(s *story) {
			s.commit("c1", "1")
			s.after(20 * time.Minute)
			s.commit("c2", "2")
			s.after(10 * time.Minute)
			s.runs("c1")
			s.after(20 * time.Minute)
			s.runs("c2")
		}},
		{name: "a person promotes the newest commit that was proven", policy: manual, tell: func(s *story) {
			s.commit("c1", "1", "1")
			s.healthy(0, "1")
			s.commit("c2", "2", "2")
			s.runs("c0")
			s.says("c1 is ready, and waits for flotilla promote web --to prod; c2 waits")
			s.Request = promotion.Request{Candidate: "own-2"}
			s.step()
			s.runs("c0")
			s.Request = promotion.Request{Candidate: s.Record.Promotable().ID(), By: "someone"}
			s.step()
			s.runs("c1")
			assert.Equal(s, "someone", s.Record.By)
		}},
		{name: "a person may cut a soak short", policy: soak, tell: func(s *story) {
			s.commit("c1", "1")
			s.Request = promotion.Request{Candidate: "own-1"}
			s.step()
			s.runs("c1")
		}},
		{name: "a refresh names a newer commit only if that is proven", policy: manual, tell: func(s *story) {
			s.Refreshed = true
			s.commit("c1", "0", "1")
			s.after(time.Second)
			s.runs("c0")
			s.healthy(0, "1")
			s.runs("c1")
		}},
		{name: "the follower of a follower takes what that one runs", isChain: true, tell: func(s *story) {
			s.commit("c1", "1", "1", "1")
			s.commit("c2", "2", "2", "2")
			s.healthy(0, "1")
			s.runs("c1")
		}},
		{name: "a leader that a commit leaves alone passes the question on", isChain: true, tell: func(s *story) {
			s.commit("c1", "1", "", "1")
			s.runs("c0")
			s.says("in canary and staging")
			s.healthy(1, "1")
			s.runs("c1")
		}},
		{name: "so does one that is still behind an earlier commit", isChain: true, tell: func(s *story) {
			s.commit("c1", "0", "1", "1")
			s.healthy(1, "1")
			s.commit("c2", "2", "", "2")
			s.healthy(0, "1")
			s.runs("c0")
			s.healthy(1, "2")
			s.runs("c2")
		}},
		{name: "a soak that ends while the leader is not known sets no timer in the past", policy: soak, tell: func(s *story) {
			s.commit("c1", "1")
			assert.Equal(s, s.Now.Add(soak.Soak), s.SoakEndsAt().UTC())
			s.Leaders[0].Known = false
			s.after(time.Hour)
			s.runs("c0")
			assert.Zero(s, s.SoakEndsAt())
		}},
		{name: "a removal is proven by a leader that has gone", policy: soak, tell: func(s *story) {
			s.Leaving = "noon"
			s.Leaders[0] = promotion.Leader{Name: "staging", Absent: true}
			s.step()
			s.app.Annotations[flotilla.AnnotationLeaving] = "noon"
			s.after(29 * time.Minute)
			assert.True(s, promotion.RemovalWaits(s.app))
			s.after(time.Minute)
			assert.False(s, promotion.RemovalWaits(s.app))

			s.app.Annotations[flotilla.AnnotationLeaving] = "evening"
			assert.True(s, promotion.RemovalWaits(s.app), "another removal needs its own promotion")
		}},
		{name: "the list of candidates is bounded", policy: soak, tell: func(s *story) {
			for i := range 50 {
				s.commit("c", strings.Repeat("x", i+1))
				s.after(time.Second)
			}
			assert.Len(s, s.Record.Waiting, 8)
			s.after(time.Hour)
			assert.False(s, s.IsBehind())
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			leaders := []string{"staging"}
			if test.isChain {
				leaders = []string{"canary", "staging"}
			}
			test.tell(newStory(t, test.policy, leaders...))
		})
	}
}

func TestRunningTakesOnlyWhatIsDeployedFromTheRecord(t *testing.T) {
	s := newStory(t, promotion.Policy{}, "staging")
	s.app.Spec.Project = "new"
	s.app.Spec.Source.Path = "new"
	s.app.Spec.Destination.Namespace = "new"
	s.Record.Current.Source.Path = "old"
	s.Record.Current.Destination.Namespace = "old"
	require.NoError(t, s.Record.Store(s.app))

	running, err := promotion.Running(s.app)
	require.NoError(t, err)
	assert.Equal(t, []string{"new", "old", "old"}, []string{running.Spec.Project, running.Spec.Source.Path, running.Spec.Destination.Namespace})
	assert.Equal(t, []string{"c0"}, promotion.Revisions(s.app))
	assert.Equal(t, "new", s.app.Spec.Source.Path)

	pin, err := json.Marshal(argo.Pin{Sources: []argo.ApplicationSource{{Path: "older"}}, Revisions: []string{"before"}})
	require.NoError(t, err)
	s.app.Annotations[argo.AnnotationPin] = string(pin)
	assert.Equal(t, []string{"before"}, promotion.Revisions(s.app))
}

func TestSettingsThatAreTooLargeAreRefused(t *testing.T) {
	s := newStory(t, promotion.Policy{}, "staging")
	s.Record.Current.Source.Helm = &argo.ApplicationSourceHelm{Values: strings.Repeat("x", 200<<10)}
	assert.ErrorContains(t, s.Record.Store(s.app), "limit of 64 KiB")
}
