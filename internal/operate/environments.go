package operate

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// Deployment is one app in one environment.
type Deployment struct {
	// App is the Application's name without its environment.
	App         string `json:"app"`
	Environment string `json:"environment"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	// Revision is the last one that the cluster was known to match. It is empty if there has been none.
	Revision string `json:"revision"`
	// Images are those of the manifests that it was last compared with, so they run once it is Synced.
	Images []string                  `json:"images"`
	Sync   v1alpha1.SyncStatusCode   `json:"sync"`
	Health v1alpha1.HealthStatusCode `json:"health"`
	// Reason says what it waits for, or what is wrong.
	Reason string `json:"reason,omitempty"`
}

// Deployments lists the apps that have an environment, each beside its namesakes. With a parent, it lists only its children.
func Deployments(apps []*v1alpha1.Application, parent types.UID) []Deployment {
	var all []Deployment
	for _, app := range apps {
		environment := app.Labels[flotilla.LabelEnvironment]
		if environment == "" || (parent != "" && newEntry(v1alpha1.KindApplication, app).parentUID != parent) {
			continue
		}
		all = append(all, Deployment{
			App:         stemOf(app.Name, environment),
			Environment: environment,
			Namespace:   app.Namespace,
			Name:        app.Name,
			Revision:    runningRevision(app),
			Images:      append([]string{}, app.Status.Summary.Images...),
			Sync:        SyncStatus(app),
			Health:      Health(app),
			Reason:      Reason(app),
		})
	}
	slices.SortFunc(all, func(a, b Deployment) int {
		return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Environment, b.Environment))
	})
	return all
}

func runningRevision(app *v1alpha1.Application) string {
	history := app.Status.History
	switch {
	case app.Status.Sync.Status == v1alpha1.SyncStatusSynced:
		return Revision(app)
	case len(history) == 0:
		return ""
	}
	last := history[len(history)-1]
	return ShortRevisions(last.Revision, last.Revisions)
}
