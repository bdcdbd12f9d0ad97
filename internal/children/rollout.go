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

// StepOf gives the first step that selects a child, from 1, or else -1.
func (p *Parent) StepOf(app *v1alpha1.Application) int {
	fails := func(e v1alpha1.RolloutExpression) bool {
		value, isSet := app.Labels[e.Key]
		return (isSet && slices.Contains(e.Values, value)) != (e.Operator == "In")
	}
	if i := slices.IndexFunc(p.Steps, func(s v1alpha1.RolloutStep) bool { return !slices.ContainsFunc(s.MatchExpressions, fails) }); i >= 0 {
		return i + 1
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
	steps, unmatched := make([][]int, len(p.Steps)), 0
	for i, m := range members {
		app := cmp.Or(m.Desired, m.Live)
		step := p.StepOf(app)
		status := v1alpha1.RolloutStatus{Application: app.Name, Step: strconv.Itoa(step), TargetRevisions: append([]string{}, m.Revisions...)}
		if status.Status, status.Message = m.place(); !m.Known {
			status.TargetRevisions = append([]string{}, m.Before.TargetRevisions...)
		}
		if rollout.Statuses[i] = status; step > 0 {
			steps[step-1] = append(steps[step-1], i)
		} else {
			unmatched++
		}
	}
	for number, step := range steps {
		// A member that drifts stays Healthy, but one that is sick now holds the later steps back.
		done := func(i int) bool {
			return members[i].Known && members[i].Healthy && rollout.Statuses[i].Status == Healthy
		}
		room := maxUpdate(p.Steps[number].MaxUpdate, len(step)+unmatched)
		for _, i := range step {
			if status := rollout.Statuses[i].Status; !members[i].Known || status == Pending || status == Progressing {
				room--
			}
		}
		for _, i := range step {
			if status := &rollout.Statuses[i]; room > 0 && status.Status == Waiting && p.MayUpdate() && members[i].canSync() {
				status.Status, status.Message = Pending, "Its sync has been asked for"
				rollout.Due, room = append(rollout.Due, members[i]), room-1
			}
		}
		if unmatched = 0; slices.ContainsFunc(step, func(i int) bool { return !done(i) }) {
			rollout.Step = number + 1
			break
		}
	}
	return rollout
}

func (m *Member) place() (status, message string) {
	switch {
	case m.Desired == nil || m.Live == nil:
		return Waiting, "Its set cannot make it"
	case !m.Known:
		return cmp.Or(m.Before.Status, Waiting), cmp.Or(m.Before.Message, "It has yet to be compared")
	case m.Target == "":
		return Waiting, "It cannot be compared: see its conditions"
	case !m.Busy && IsRolloutOf(m.Live.Operation, m.Target):
		return Pending, "Its sync has been asked for"
	case m.Ready(), m.Before.Status == Healthy && !m.Busy && (m.Tried || m.Synced) && slices.Equal(m.Before.TargetRevisions, m.Revisions):
		return Healthy, "It is Synced and Healthy"
	case m.Busy || m.Tried || m.Synced:
		return Progressing, "It is not yet Synced and Healthy"
	}
	return Waiting, "It has changes to sync"
}

// IsRolloutOf reports whether an operation, which may be nil, is a rollout's sync of a target.
func IsRolloutOf(operation *v1alpha1.Operation, target string) bool {
	return operation != nil && slices.Contains(operation.Info, v1alpha1.Info{Name: rolloutInfo, Value: target})
}

// canSync lets a rollout replace its own older sync, but not a person's.
func (m *Member) canSync() bool {
	return m.Desired != nil && m.Live != nil && m.Known && m.Target != "" && m.Live.DeletionTimestamp == nil &&
		m.Live.Annotations[v1alpha1.AnnotationPaused] != "true" && (m.Live.Operation == nil || m.Live.Operation.InitiatedBy.Automated)
}

// Operation names the very inputs that the earlier steps have passed.
func (m *Member) Operation() *v1alpha1.Operation {
	policy := cmp.Or(m.Desired.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
	sync := &v1alpha1.SyncOperation{SyncOptions: policy.SyncOptions, Prune: m.Desired.Spec.Automated() != nil && policy.Automated.Prune}
	if m.Live.Spec.HasMultipleSources() {
		sync.Sources, sync.Revisions = m.Live.Spec.Sources, m.Revisions
	} else {
		sync.Source, sync.Revision = m.Live.Spec.Source, cmp.Or(m.Revisions...)
	}
	return &v1alpha1.Operation{
		InitiatedBy: v1alpha1.OperationInitiator{Username: rolloutUser, Automated: true}, Info: []v1alpha1.Info{{Name: rolloutInfo, Value: m.Target}},
		Retry: *cmp.Or(policy.Retry, &v1alpha1.RetryStrategy{Limit: rolloutRetries}), Sync: sync,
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
