package application

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
)

func TestRetryKeepsItsCauseWhileTheNextTryRuns(t *testing.T) {
	p := &pass{stored: &v1alpha1.Application{}}
	shown := p.describeRetry(&v1alpha1.OperationState{RetryCount: 1, Message: "it broke. Retry 1 follows in 5s"})
	assert.Equal(t, health.RetryNotice+"it broke", shown)

	p.stored.Status.Conditions = []v1alpha1.ApplicationCondition{{Type: v1alpha1.ConditionSyncError, Message: shown}}
	assert.Equal(t, shown, p.describeRetry(&v1alpha1.OperationState{RetryCount: 1, Message: "waiting for Job check"}))

	next := p.describeRetry(&v1alpha1.OperationState{RetryCount: 2, Message: "it timed out. Retry 2 follows in 10s"})
	assert.Equal(t, health.RetryNotice+"it timed out", next)
}
