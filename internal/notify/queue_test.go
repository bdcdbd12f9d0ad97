package notify

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func parcelOf(subject types.UID) *parcel {
	return &parcel{subject: Subject{Object: &metav1.ObjectMeta{UID: subject}}}
}

func TestFailingMessageHoldsUpOnlyItsOwnConversation(t *testing.T) {
	now := time.Now()
	failing, behindIt, other := parcelOf("a"), parcelOf("a"), parcelOf("b")
	failing.backoff = backoff{failures: 1, notBefore: now.Add(time.Second)}
	q := newQueue(queueName{})
	for _, p := range []*parcel{failing, behindIt, other} {
		q.add(p)
	}

	next, _ := q.next(now)
	assert.Same(t, other, next)
	other.isSettled = true
	q.tidy()
	next, wait := q.next(now)
	assert.Nil(t, next)
	assert.Equal(t, time.Second, wait)

	failing.isFaulty = true
	next, _ = q.next(now)
	assert.Same(t, behindIt, next)
}

func TestNewConfigurationEndsABackoffButNotARetryAfter(t *testing.T) {
	now := time.Now()
	q := newQueue(queueName{})
	q.add(parcelOf("a"))
	q.backoff = backoff{failures: 9, notBefore: now.Add(time.Hour)}
	q.notBeforeAnyConfig = now.Add(time.Minute)
	q.useConfig(&Config{})
	_, wait := q.next(now)
	assert.Equal(t, time.Minute, wait)
}

func TestFullQueueCallsBackThoseThatItTurnedAway(t *testing.T) {
	q := newQueue(queueName{})
	for range maxQueued {
		assert.True(t, q.add(parcelOf("a")))
	}
	late := parcelOf("late")
	assert.False(t, q.add(late))
	assert.Empty(t, q.tidy())
	for _, p := range q.parcels {
		p.isSettled = true
	}
	assert.Equal(t, []Subject{late.subject}, q.tidy())
}

func TestRecipientThatFailsGoesAfterTheOthers(t *testing.T) {
	q := newQueue(queueName{})
	failed, sameChannel, otherChannel := parcelOf("a"), parcelOf("b"), parcelOf("c")
	failed.Recipient, sameChannel.Recipient, otherChannel.Recipient = "misspelt", "misspelt", "releases"
	failed.backoff = backoff{failures: 1}
	for _, p := range []*parcel{failed, sameChannel, otherChannel} {
		q.add(p)
	}

	for _, want := range []*parcel{otherChannel, sameChannel, failed} {
		next, _ := q.next(time.Now())
		assert.Same(t, want, next)
		want.isSettled = true
		q.tidy()
	}
}
