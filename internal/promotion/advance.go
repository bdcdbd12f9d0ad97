package promotion

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file answers "when is a commit promoted?":
//
//  1. A commit that changes what a follower deploys makes a candidate. That notes what the leader deploys at the same commit.
//  2. The candidate is proven once the leader has run exactly that, Synced and Healthy, for the whole soak.
//     That is taken back if the leader then turns Degraded on it, or is rolled back to something else.
//  3. The newest candidate that is proven is promoted: at once, or with manual when a person asks.
//
// Digests stand in for commits, because a leader that a commit does not touch never hears of it.
// If the commit does not change a leader that is itself a follower, then that one's leader must prove it too.

// Standing is what an app tells those that follow it.
type Standing struct {
	// Runs is the digest of the version that it deploys, and Newest that of the version in git. Each is empty if it does not render.
	Runs   string `json:"runs,omitempty"`
	Newest string `json:"newest,omitempty"`
	// Waiting has the digests of its own candidates.
	Waiting []string `json:"waiting,omitempty"`
	// Follows names its own leader, if it has one.
	Follows string `json:"follows,omitempty"`
	// NewestNeeds is the digest of that leader's version which proves Newest. It is empty unless Newest is among Waiting.
	NewestNeeds string `json:"newestNeeds,omitempty"`
	// IsDegraded is true if it is Synced and Degraded, and IsPinned if a person has rolled it back.
	IsDegraded bool `json:"isDegraded,omitempty"`
	IsPinned   bool `json:"isPinned,omitempty"`
}

// Disproves reports whether the app now speaks against a version on which it was once Healthy.
func (s Standing) Disproves(digest string) bool {
	return (s.IsDegraded && s.Runs == digest) || (s.IsPinned && s.Runs != "" && s.Runs != digest)
}

// Period is the last stretch of time in which an app was Synced and Healthy on one version.
type Period struct {
	Digest string    `json:"digest"`
	From   time.Time `json:"from"`
	// To is zero while it lasts.
	To time.Time `json:"to,omitzero"`
}

// Leader is an app that a follower follows, directly or not.
type Leader struct {
	Name string
	// Known is false while its Standing may be about another commit than the follower's newest.
	Known  bool
	Absent bool
	Standing
	Healthy Period
}

// Situation is all that Advance looks at.
type Situation struct {
	Policy Policy
	Record Record
	// Newest is the follower's version in git. It is nil if that does not render.
	Newest *Version
	// Leaving is the annotation flotilla.dev/leaving.
	Leaving string
	// Leaders starts with the follower's own. It may be left out if NeedsLeaders is false.
	Leaders []Leader
	Request Request
	// Refreshed is true if someone has asked that the status name the newest commit.
	Refreshed bool
	Now       time.Time
}

// IsBehind reports whether git has something for the follower that has not been promoted.
func (s Situation) IsBehind() bool {
	if s.Leaving != "" {
		return s.Record.Removal != s.Leaving
	}
	return s.Newest == nil || s.Record.Current == nil || s.Newest.Digest != s.Record.Current.Digest
}

// NeedsLeaders is false in the usual case, in which the follower runs what git says.
func (s Situation) NeedsLeaders() bool {
	if s.IsBehind() {
		return true
	}
	if s.Leaving != "" {
		return false
	}
	current := s.Record.Current
	return !current.Equal(s.Newest.Settings) || (s.Refreshed && current.Revision != s.Newest.Revision)
}

// Advance returns the follower's next record. It changes nothing.
func Advance(s Situation) Record {
	record := s.Record
	if record.Removal != s.Leaving {
		record.Removal = ""
	}
	if !s.IsBehind() {
		record.Waiting = nil
		if s.NeedsLeaders() && s.LeadersRunNewest() {
			// Nothing that is deployed changes, so there is nothing to soak or to approve.
			record.Current = s.Newest
		}
		return record
	}

	waiting := slices.DeleteFunc(slices.Clone(record.Waiting), func(c Candidate) bool { return c.Removal != s.Leaving })
	if newest, isNew := s.newCandidate(waiting); isNew {
		waiting = append(waiting, newest)
	}
	for i := range waiting {
		s.prove(&waiting[i], s.Policy.Soak)
	}
	record.Waiting = s.withoutOvertaken(waiting)
	return s.promote(record)
}

// LeadersRunNewest reports whether the newest commit would be proven now, if there were no soak.
func (s Situation) LeadersRunNewest() bool {
	needs, known := s.needs()
	probe := Candidate{Needs: needs, SeenAt: metav1.NewMicroTime(s.Now)}
	s.prove(&probe, 0)
	return known && probe.Proven
}

// needs lists what must run to prove the newest commit, if that is known.
func (s Situation) needs() (needs []Need, known bool) {
	for i, leader := range s.Leaders {
		// A leader that has gone has proven the removal.
		if i == 0 && leader.Absent && s.Leaving != "" {
			return nil, true
		}
		if !leader.Known || leader.Newest == "" {
			return nil, false
		}
		needs = append(needs, Need{App: leader.Name, Digest: leader.Newest})
		if leader.Follows == "" || s.waitsForSameCommit(leader) {
			return needs, true
		}
	}
	return nil, false
}

// waitsForSameCommit is true of a leader that will not run its newest version before its own leader has proven the newest commit.
// It is false if an earlier commit can give it that version.
func (s Situation) waitsForSameCommit(leader Leader) bool {
	if leader.Runs == leader.Newest {
		return false
	}
	above := s.leaderNamed(leader.Follows)
	return leader.NewestNeeds == "" || (above != nil && above.Known && above.Newest == leader.NewestNeeds)
}

// newCandidate makes one of the newest commit, unless the last one still stands for that.
func (s Situation) newCandidate(waiting []Candidate) (Candidate, bool) {
	needs, known := s.needs()
	candidate := Candidate{Removal: s.Leaving, Needs: needs, SeenAt: metav1.NewMicroTime(s.Now)}
	if s.Leaving == "" && s.Newest != nil {
		candidate.Version = *s.Newest
	}
	if !known || candidate.ID() == "" {
		return Candidate{}, false
	}
	if len(waiting) == 0 {
		return candidate, true
	}

	last := waiting[len(waiting)-1]
	leaderHasMoved := slices.ContainsFunc(last.Needs, func(need Need) bool {
		leader := s.leaderNamed(need.App)
		return leader == nil || leader.Absent || (leader.Known && leader.Newest != need.Digest)
	})
	return candidate, last.ID() != candidate.ID() || (leaderHasMoved && !last.Proven)
}

func (s Situation) leaderNamed(name string) *Leader {
	i := slices.IndexFunc(s.Leaders, func(leader Leader) bool { return leader.Name == name })
	if i < 0 {
		return nil
	}
	return &s.Leaders[i]
}

// prove starts, stops or ends a candidate's soak.
func (s Situation) prove(candidate *Candidate, soak time.Duration) {
	if slices.ContainsFunc(candidate.Needs, s.isDisproved) {
		candidate.Proven = false
		candidate.SoakingSince = metav1.MicroTime{}
		return
	}
	if candidate.Proven {
		return
	}
	from := later(candidate.SeenAt.Time, candidate.SoakingSince.Time)
	// What happened before the soak was first stored is not known after a restart.
	if soak > 0 && !candidate.IsSoaking() {
		from = s.Now
	}
	to := s.Now
	lasts := true
	for _, need := range candidate.Needs {
		leader := s.leaderNamed(need.App)
		if leader != nil && !leader.Known && !leader.Absent {
			return
		}
		if leader == nil || leader.Healthy.Digest != need.Digest {
			candidate.SoakingSince = metav1.MicroTime{}
			return
		}
		from = later(from, leader.Healthy.From)
		if ended := leader.Healthy.To; !ended.IsZero() {
			to = earlier(to, ended)
			lasts = false
		}
	}

	candidate.Proven = to.Sub(from) >= soak
	candidate.SoakingSince = metav1.MicroTime{}
	if lasts && !candidate.Proven {
		candidate.SoakingSince = metav1.NewMicroTime(from)
	}
}

func (s Situation) isDisproved(need Need) bool {
	leader := s.leaderNamed(need.App)
	return leader != nil && leader.Known && leader.Disproves(need.Digest)
}

func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

// withoutOvertaken drops the candidates that can never be the newest one that is proven.
func (s Situation) withoutOvertaken(waiting []Candidate) []Candidate {
	var kept []Candidate
	for i, candidate := range waiting {
		// The next one is proven at the same moment, if it needs the same and no soak has begun.
		sharesFateOfNext := i+1 < len(waiting) && slices.Equal(candidate.Needs, waiting[i+1].Needs) && !candidate.IsSoaking()
		switch {
		case candidate.Proven:
			kept = []Candidate{candidate}
		case sharesFateOfNext || slices.ContainsFunc(candidate.Needs, s.isOutOfReach):
		case len(kept) == maxWaiting:
			kept[maxWaiting-1] = candidate
		default:
			kept = append(kept, candidate)
		}
	}
	return kept
}

// isOutOfReach is true of a version that its app neither runs, nor has yet to run.
func (s Situation) isOutOfReach(need Need) bool {
	leader := s.leaderNamed(need.App)
	if leader == nil || leader.Absent {
		return true
	}
	// A leader whose repository is down says nothing about its versions.
	if !leader.Known || leader.Runs == "" {
		return false
	}
	return need.Digest != leader.Runs && need.Digest != leader.Newest && !slices.Contains(leader.Waiting, need.Digest)
}

// promote takes the newest candidate that a person has asked for, or that needs no person. A person may cut a soak short.
func (s Situation) promote(record Record) Record {
	for i, candidate := range slices.Backward(record.Waiting) {
		isAsked := candidate.ID() == s.Request.Candidate && (candidate.Proven || candidate.IsSoaking())
		isDue := candidate.Proven && !s.Policy.Manual
		if !isAsked && !isDue {
			continue
		}

		record.By = ""
		if isAsked {
			record.By = s.Request.By
		}
		record.Removal = candidate.Removal
		if candidate.Removal == "" {
			record.Current = &candidate.Version
		}
		record.Waiting = record.Waiting[i+1:]
		break
	}
	return record
}

// SoakEndsAt is when the next soak ends. It is zero if there is none.
// A soak whose time is up waits for a leader that is not known, and no timer can end that.
func (s Situation) SoakEndsAt() time.Time {
	for _, candidate := range s.Record.Waiting {
		endsAt := candidate.SoakingSince.Add(s.Policy.Soak)
		if candidate.IsSoaking() && endsAt.After(s.Now) {
			return endsAt
		}
	}
	return time.Time{}
}
