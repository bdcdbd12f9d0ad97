package tenancy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// TenantOf names who can write an app's spec, whatever project that spec claims.
// It is empty for an admin's app: one in the control plane that is not confined. The same goes for a set and a source.
func TenantOf(app metav1.Object, s *settings.Settings) string {
	if app.GetNamespace() != "" && app.GetNamespace() != s.Namespace {
		return "namespace " + app.GetNamespace()
	}
	if boundary := app.GetAnnotations()[v1alpha1.AnnotationConfinedTo]; boundary != "" {
		return "project " + boundary
	}
	return ""
}
