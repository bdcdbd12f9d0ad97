package promotion

import (
	"fmt"
	"strings"
	"time"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// Name is how messages speak of the candidate.
func (c Candidate) Name() string {
	const shortLength = 7
	if c.Removal != "" {
		return "its removal"
	}
	return c.Revision[:min(len(c.Revision), shortLength)]
}

// Describe says what a follower that IsBehind waits for. It leaves out how the leader is doing, since each change would cost a write.
func (s Situation) Describe(app *argo.Application) string {
	var waits []string
	next := s.Record.Promotable()
	if next != nil {
		waits = append(waits, s.describePromotable(app, next))
	}

	var newest *Candidate
	if count := len(s.Record.Waiting); count > 0 {
		newest = &s.Record.Waiting[count-1]
	}
	isListed := newest != nil && (s.Leaving != "" || (s.Newest != nil && newest.Digest == s.Newest.Digest))
	switch {
	case !isListed && s.Leaving != "":
		waits = append(waits, "its removal waits until "+s.Policy.Leader+" has gone, or is Synced and Healthy")
	case !isListed:
		waits = append(waits, "the newest commit waits until "+s.Policy.Leader+" is Synced and Healthy at it")
	case newest != next && newest.IsSoaking():
		waits = append(waits, s.describePromotable(app, newest))
	case newest != next:
		waits = append(waits, fmt.Sprintf("%s waits until it is Synced and Healthy in %s", newest.Name(), s.proversOf(newest)))
	}
	return strings.Join(waits, "; ")
}

func (s Situation) describePromotable(app *argo.Application, candidate *Candidate) string {
	if candidate.Proven {
		environment := app.Labels[flotilla.LabelEnvironment]
		return fmt.Sprintf("%s is ready, and waits for flotilla promote %s --to %s", candidate.Name(), Stem(app.Name, environment), environment)
	}
	endsAt := candidate.SoakingSince.Add(s.Policy.Soak).UTC().Format(time.RFC3339)
	return fmt.Sprintf("%s soaks in %s until %s", candidate.Name(), s.proversOf(candidate), endsAt)
}

func (s Situation) proversOf(candidate *Candidate) string {
	names := []string{s.Policy.Leader}
	for _, need := range candidate.Needs {
		if need.App != s.Policy.Leader {
			names = append(names, need.App)
		}
	}
	return strings.Join(names, " and ")
}
