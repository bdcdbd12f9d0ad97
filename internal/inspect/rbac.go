package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/takeover"
)

// TranslateRBAC reads an Argo CD installation's policy and apps, and gives the Kubernetes RBAC that comes closest.
func TranslateRBAC(ctx context.Context, client *operate.Client, controlPlane string, signIn takeover.SignIn) (*takeover.Translation, error) {
	config, err := readConfiguration(ctx, client, controlPlane)
	if err != nil {
		return nil, err
	}
	if denied := cmp.Or(config.configMapsDenied, config.projectsDenied); denied != nil {
		return nil, denied
	}
	apps, err := operate.List[v1alpha1.Application](ctx, client, v1alpha1.KindApplication, operate.Selection{})
	if err != nil {
		return nil, err
	}

	in := &takeover.Installation{Namespace: controlPlane, ConfigMaps: map[string]map[string]string{}}
	in.Apps = slices.DeleteFunc(apps, func(app *v1alpha1.Application) bool {
		return app.Namespace != controlPlane && app.Status.ControllerNamespace != controlPlane
	})
	for _, configMap := range config.configMaps {
		in.ConfigMaps[configMap.Name] = configMap.Data
	}
	for _, name := range config.projects.ProjectNames() {
		in.Projects = append(in.Projects, config.projects[name])
	}
	return takeover.TranslateRBAC(in, signIn)
}
