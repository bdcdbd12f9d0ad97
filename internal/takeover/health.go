package takeover

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// scriptedKinds names the kinds for which Argo CD v3.5.1 bundles a health check, as GROUP/KIND.
//
//go:embed scripted_kinds.txt
var scriptedKinds string

func isScripted(kind schema.GroupKind) bool {
	return slices.ContainsFunc(strings.Fields(scriptedKinds), func(pattern string) bool {
		return settings.MatchGlob(pattern, kind.Group+"/"+kind.Kind)
	})
}

func (s *survey) healthChecks() {
	deployed := sets.New[schema.GroupKind]()
	for _, app := range s.Apps {
		for _, object := range app.Status.Resources {
			deployed.Insert(schema.GroupKind{Group: object.Group, Kind: object.Kind})
		}
	}
	var lost, scripted []string
	for kind := range deployed {
		switch {
		case s.Checker.ScriptFor(kind) != nil:
			scripted = append(scripted, kind.String())
		case isScripted(kind) && !health.IsBuiltIn(kind):
			lost = append(lost, kind.String())
		}
	}
	slices.Sort(lost)
	slices.Sort(scripted)
	if len(scripted) > 0 {
		s.keep(Health, "the Lua health checks of "+guard.Names(scripted))
	}
	if len(lost) > 0 {
		s.lose(Health, "Argo CD's bundled health checks of "+strings.Join(lost, ", ")+", for which the general rule would stand in",
			"pass its folder resource_customizations as --health-checks, here and to the controller: docs/health.md")
	}

	for _, app := range s.Apps {
		s.compareHealth(app)
	}
}

// compareHealth leaves out an app that is on the move in Argo CD too.
func (s *survey) compareHealth(app *v1alpha1.Application) {
	before := app.Status.Health.Status
	after, wasCompared := s.Health[app]
	wasAtRest := before == v1alpha1.HealthHealthy || before == v1alpha1.HealthDegraded || before == v1alpha1.HealthSuspended
	if !wasCompared || !wasAtRest || after.Status == before {
		return
	}
	what := fmt.Sprintf("Application %s/%s is %s, and would be %s", app.Namespace, app.Name, before, after.Status)
	if after.Message != "" {
		what += " (" + after.Message + ")"
	}
	s.lose(Health, what, "mend the object, give its kind a Lua check, or annotate it with argocd.argoproj.io/ignore-healthcheck: docs/health.md")
}
