package controlplane

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestSummaryKeepsWhatTheGuardsOfAnotherReplicaRead(t *testing.T) {
	reconciledAt := &metav1.Time{Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	summaryOf := func(objects ...v1alpha1.ResourceStatus) v1alpha1.ApplicationStatus {
		app := &v1alpha1.Application{Status: v1alpha1.ApplicationStatus{Resources: objects, ReconciledAt: reconciledAt}}
		summarize(app)
		return app.Status
	}
	config := v1alpha1.ResourceStatus{Kind: "ConfigMap", Name: "config"}
	claim := v1alpha1.ResourceStatus{Kind: "PersistentVolumeClaim", Name: "data"}

	assert.Equal(t, reconciledAt, summaryOf().ReconciledAt, "it tells a restored app")
	assert.Empty(t, summaryOf().Resources)
	assert.NotEmpty(t, summaryOf(config).Resources, "it tells an app that has rendered")
	assert.Equal(t, []v1alpha1.ResourceStatus{claim}, summaryOf(config, claim, claim).Resources)
}
