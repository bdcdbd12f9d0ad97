package children

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// The places of a child in a rollout.
const (
	Waiting     = "Waiting"
	Pending     = "Pending"
	Progressing = "Progressing"
	Healthy     = "Healthy"
)

const (
	// rolloutUser is the name by which Argo CD's users know these syncs.
	rolloutUser    = "applicationset-controller"
	rolloutInfo    = "Rollout of"
	rolloutRetries = 5
)

// Progress is how far an Application has come with its current inputs.
type Progress struct {
	// Known is false until it has been compared on those inputs.
	Known bool
	// Version is the resource version that it had then.
	Version string
	// Target stands for what it renders to, and is empty if it fails to.
	Target    string
	Revisions []string

	Synced, Healthy bool
	// Tried says that a sync of the target has started, and Busy that it has not ended.
	Tried, Busy bool
}

// Ready reports whether others can build on it.
func (p *Progress) Ready() bool { return p.Known && p.Synced && p.Healthy && !p.Busy }

// Member is one child of a rollout.
type Member struct {
	// Desired is nil for a child whose row failed, and Live for one that was not made.
	Desired, Live *v1alpha1.Application
	Progress
	// Before is its last entry in the status.
	Before v1alpha1.RolloutStatus
}

// Rollout is where a RollingSync stands.
type Rollout struct {
	// Statuses has an entry for each member, with no time.
	Statuses []v1alpha1.RolloutStatus
	// Due are the members to sync now.
	Due []Member
	// Step is the first that is not done, from 1, or zero.
	Step int
}

// StepOf returns the first step that selects a child, counted from 1. It is -1 if none does.
func (p *Parent) StepOf(app *v1alpha1.Application) int {
	fails := func(expression v1alpha1.RolloutExpression) bool {
		value, isSet := app.Labels[expression.Key]
		isIn := isSet && slices.Contains(expression.Values, value)
		return isIn != (expression.Operator == "In")
	}
	for i, step := range p.Steps {
		if !slices.ContainsFunc(step.MatchExpressions, fails) {
			return i + 1
		}
	}
	return -1
}

// CheckSteps finds what would put children in the wrong step.
func (p *Parent) CheckSteps() error {
	for i, step := range p.Steps {
		for _, e := range step.MatchExpressions {
			if e.Operator != "In" && e.Operator != "NotIn" {
				return fmt.Errorf("step %d of strategy.rollingSync has the operator %q: use In or NotIn", i+1, e.Operator)
			}
		}
	}
	return nil
}

// Roll works out a rollout from the members' progress alone, so that a restart or a second commit cannot confuse it.
func (p *Parent) Roll(members []Member) Rollout {
	rollout := Rollout{Statuses: make([]v1alpha1.RolloutStatus, len(members))}
	// steps holds, for each step, the positions of its members.
	steps := make([][]int, len(p.Steps))
	unmatched := 0
	for i := range members {
		step := p.StepOf(members[i].application())
		rollout.Statuses[i] = members[i].status(step)
		if step > 0 {
			steps[step-1] = append(steps[step-1], i)
		} else {
			unmatched++
		}
	}

	for number, step := range steps {
		size := len(step)
		// Argo CD counts the children that no step selects towards the first step's percentage.
		if number == 0 {
			size += unmatched
		}
		done := p.advanceStep(&rollout, members, step, maxUpdate(p.Steps[number].MaxUpdate, size))
		if !done {
			rollout.Step = number + 1
			break
		}
	}
	return rollout
}

// advanceStep asks for as many syncs as the step has room for, and reports whether the step is done.
func (p *Parent) advanceStep(rollout *Rollout, members []Member, step []int, room int) bool {
	for _, i := range step {
		status := rollout.Statuses[i].Status
		if !members[i].Known || status == Pending || status == Progressing {
			room--
		}
	}

	done := true
	for _, i := range step {
		member := members[i]
		status := &rollout.Statuses[i]
		if room > 0 && status.Status == Waiting && p.MayUpdate() && member.canSync() {
			status.Status = Pending
			status.Message = "Its sync has been asked for"
			rollout.Due = append(rollout.Due, member)
			room--
		}
		// A member that drifts stays Healthy, but one that is unhealthy now holds the later steps back.
		done = done && member.Known && member.Healthy && status.Status == Healthy
	}
	return done
}

func (m *Member) application() *v1alpha1.Application { return cmp.Or(m.Desired, m.Live) }

func (m *Member) status(step int) v1alpha1.RolloutStatus {
	revisions := m.Revisions
	if !m.Known {
		revisions = m.Before.TargetRevisions
	}
	place, message := m.place()
	return v1alpha1.RolloutStatus{
		Application:     m.application().Name,
		Step:            strconv.Itoa(step),
		Status:          place,
		Message:         message,
		TargetRevisions: append([]string{}, revisions...),
	}
}

func (m *Member) place() (status, message string) {
	wasHealthyOnTheseRevisions := m.Before.Status == Healthy && slices.Equal(m.Before.TargetRevisions, m.Revisions)
	switch {
	case m.Desired == nil || m.Live == nil:
		return Waiting, "Its set cannot make it"
	case v1alpha1.IsPinned(m.Live):
		// It is healthy at an older version, which proves nothing about what the later steps would get.
		return Waiting, "It is pinned, which holds the later steps back"
	case !m.Known:
		return cmp.Or(m.Before.Status, Waiting), cmp.Or(m.Before.Message, "It has yet to be compared")
	case m.Target == "":
		return Waiting, "It cannot be compared: see its conditions"
	case !m.Busy && IsRolloutOf(m.Live.Operation, m.Target):
		return Pending, "Its sync has been asked for"
	case m.Ready(), wasHealthyOnTheseRevisions && !m.Busy && (m.Tried || m.Synced):
		return Healthy, "It is Synced and Healthy"
	case m.Busy || m.Tried || m.Synced:
		return Progressing, "It is not yet Synced and Healthy"
	}
	return Waiting, "It has changes to sync"
}

// IsRollout reports whether a rollout asked for an operation.
func IsRollout(operation *v1alpha1.Operation) bool {
	return operation.InitiatedBy.Username == rolloutUser
}

// IsRolloutOf reports whether an operation, which may be nil, is a rollout's sync of a target.
func IsRolloutOf(operation *v1alpha1.Operation, target string) bool {
	return operation != nil && slices.Contains(operation.Info, v1alpha1.Info{Name: rolloutInfo, Value: target})
}

// canSync lets a rollout replace its own older sync, but not a person's.
func (m *Member) canSync() bool {
	if m.Desired == nil || m.Live == nil || !m.Known || m.Target == "" {
		return false
	}
	if m.Live.DeletionTimestamp != nil || v1alpha1.IsPaused(m.Live) || v1alpha1.IsPinned(m.Live) {
		return false
	}
	return m.Live.Operation == nil || m.Live.Operation.InitiatedBy.Automated
}

// Operation is the sync that a rollout asks for. It names the very inputs that the earlier steps have passed.
func (m *Member) Operation() *v1alpha1.Operation {
	policy := cmp.Or(m.Desired.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
	sync := &v1alpha1.SyncOperation{
		SyncOptions: policy.SyncOptions,
		Prune:       m.Desired.Spec.Automated() != nil && policy.Automated.Prune,
	}
	if m.Live.Spec.HasMultipleSources() {
		sync.Sources = m.Live.Spec.Sources
		sync.Revisions = m.Revisions
	} else {
		sync.Source = m.Live.Spec.Source
		sync.Revision = cmp.Or(m.Revisions...)
	}
	return &v1alpha1.Operation{
		InitiatedBy: v1alpha1.OperationInitiator{Username: rolloutUser, Automated: true},
		Info:        []v1alpha1.Info{{Name: rolloutInfo, Value: m.Target}},
		Retry:       *cmp.Or(policy.Retry, &v1alpha1.RetryStrategy{Limit: rolloutRetries}),
		Sync:        sync,
	}
}

func maxUpdate(limit *intstr.IntOrString, members int) int {
	if limit == nil {
		return math.MaxInt
	}
	if limit.Type == intstr.Int {
		return limit.IntValue()
	}
	digits, isPercent := strings.CutSuffix(limit.StrVal, "%")
	percent, err := strconv.Atoi(digits)
	switch {
	case err != nil || !isPercent:
		return 1
	case percent <= 0:
		return 0
	}
	return max(members*min(percent, 100)/100, 1)
}
