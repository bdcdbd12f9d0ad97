package tenancy

import (
	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// TenantOf names who can write an app's spec, whatever project that spec claims.
// It is empty for an admin's app: one in the control plane that is not confined.
func TenantOf(app *v1alpha1.Application, s *settings.Settings) string {
	if app.Namespace != "" && app.Namespace != s.Namespace {
		return "namespace " + app.Namespace
	}
	if boundary := app.Annotations[v1alpha1.AnnotationConfinedTo]; boundary != "" {
		return "project " + boundary
	}
	return ""
}
