package application

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func TestOnlyHoldsThatMayStillBeTrueAreInherited(t *testing.T) {
	const awaited = "Application argocd/b"
	waiting := resource.NewKey(resource.Secret, "shop", "login")
	gone := resource.NewKey(resource.Secret, "shop", "login-old")
	massDeletion := &guard.HeldDeletion{Count: 6, Digest: "d437f747a6d43888"}
	cases := map[string]struct {
		message string
		isKept  bool
	}{
		"the hold of an object that waits":   {"deleting " + waiting.String() + " is held, because it may have moved", true},
		"the same wait":                      {describeWait(awaited), true},
		"the hold of another object":         {"deleting " + gone.String() + " is held, because it may have moved", false},
		"a wait for an app that has arrived": {describeWait("Application argocd/c"), false},
		"a mass deletion":                    {massDeletion.Message(), false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := &pass{Reconciler: &Reconciler{Fleet: &fleet.Fleet{Peers: &fleet.Peers{}}}, record: &record{}, stored: &v1alpha1.Application{}}
			p.stored.Status.Conditions = []v1alpha1.ApplicationCondition{{Type: v1alpha1.ConditionDeletionHeld, Message: c.message}}

			p.showLongWait(awaited, []resource.Key{waiting})

			assert.Equal(t, c.isKept, len(p.conditions) == 1)
		})
	}
}

func TestAWaitForReplicasIsOneWait(t *testing.T) {
	began := time.Now().Add(-time.Hour)
	app := deletionWait{awaited: "Application a"}
	otherApp := deletionWait{awaited: "Application b"}
	replica := deletionWait{awaited: "the replica r", isForReplicas: true}
	leader := deletionWait{awaited: "a new leader", isForReplicas: true}
	for name, c := range map[string]struct {
		before, now deletionWait
		wantSame    bool
	}{
		"the same app":                    {app, app, true},
		"the next app":                    {app, otherApp, false},
		"the first wait":                  {deletionWait{}, replica, false},
		"a replica, after an app":         {app, replica, false},
		"a dead leader and its successor": {replica, leader, true},
		"an app, once all have caught up": {leader, app, false},
	} {
		wait := c.before
		wait.since = began
		wait.note(c.now.awaited, c.now.isForReplicas)
		assert.Equal(t, c.wantSame, wait.since.Equal(began), name)
		assert.Equal(t, c.now.awaited, wait.awaited, name)
		assert.Equal(t, c.now.isForReplicas, wait.isForReplicas, name)
	}
}
