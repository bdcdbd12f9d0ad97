package tenancy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Identity is the user that an app's requests impersonate. It is empty, and
// stands for the controller itself, only where argocd-cm says that it may be.
func (p *Project) Identity(app *v1alpha1.Application, cluster settings.Cluster) (string, error) {
	if !p.settings.Config.Impersonation {
		return "", nil
	}

	// The levels are read from the top down: a project may repeat its ancestors' choice, but make no other.
	var user string
	for _, level := range slices.Backward(p.levels) {
		chosen, err := level.identity(app, cluster)
		switch {
		case err != nil:
			return "", fmt.Errorf("correct destinationServiceAccounts of project %q: %w", level.name, err)
		case chosen == "" && user == "" && p.settings.Config.ImpersonationEnforced:
			return "", fmt.Errorf("project %q has no service account for server %s and namespace %q: "+
				"add one to its spec.destinationServiceAccounts", level.name, cluster.Server, app.Spec.Destination.Namespace)
		case chosen != "" && user != "" && chosen != user:
			return "", fmt.Errorf("%s is not permitted in project %q, whose ancestor syncs as %s: "+
				"remove it from spec.destinationServiceAccounts", chosen, level.name, user)
		case user == "":
			user = chosen
		}
	}
	return user, nil
}

// identity gives the user of the first entry that matches the app's destination, if any does.
func (r *rules) identity(app *v1alpha1.Application, cluster settings.Cluster) (string, error) {
	namespace := app.Spec.Destination.Namespace
	for _, entry := range r.spec.DestinationServiceAccounts {
		for _, pattern := range []string{entry.Server, entry.Namespace} {
			if _, err := glob.Compile(pattern); err != nil {
				return "", fmt.Errorf("%q is not a glob", pattern)
			}
		}
		if settings.MatchGlob(entry.Server, cluster.Server) && settings.MatchGlob(entry.Namespace, namespace) {
			return serviceAccountUser(entry.DefaultServiceAccount, cmp.Or(namespace, app.Namespace))
		}
	}
	return "", nil
}

// serviceAccountUser takes an account written as name, or as namespace:name.
func serviceAccountUser(account, defaultNamespace string) (string, error) {
	account = strings.TrimSpace(account)
	namespace, name, qualified := strings.Cut(account, ":")
	if !qualified {
		namespace = defaultNamespace
		name = account
	}

	// The namespace may be the tenant's text, and a malformed name would be taken for another user's.
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%q in namespace %q is not a service account: write name, or namespace:name", name, namespace)
	}
	return "system:serviceaccount:" + namespace + ":" + name, nil
}
