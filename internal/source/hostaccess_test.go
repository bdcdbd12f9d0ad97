package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestAHostsAPIGetsNoIdentityOfTheControllers(t *testing.T) {
	const url = "https://127.0.0.1/org/shop"
	current := settings.New("argocd", nil, []corev1.Secret{{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelSecretType: "repository"}},
		StringData: map[string]string{"url": url, "useAzureWorkloadIdentity": "true"},
	}})
	_, err := AccessHost(Ref{URL: url}, current)
	assert.ErrorContains(t, err, "used only to fetch")
}
