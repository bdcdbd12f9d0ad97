package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

const rendersAtOnce = 16

func manifestsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "manifests FILE...",
		Short:   "Print the objects that Applications, sets and sources render to, with no cluster",
		Example: "  flotilla manifests app.yaml --repo https://git.example.com/org/repo.git=.",
	}
	p := &preview{}
	p.attach(command, p.renderAll)
	p.bindCluster(command.Flags())
	return command
}

func (p *preview) renderAll() {
	if len(p.files.roots()) == 0 && p.failures == 0 {
		p.warn("manifests", "the files hold no Application, ApplicationSet or AppsSource")
	}
	var apps []*v1alpha1.Application
	for i := range p.files.apps {
		apps = append(apps, &p.files.apps[i])
	}
	generated, _ := p.children()
	apps = append(apps, generated...)

	cluster := p.offlineCluster()
	renderer := manifests.NewRenderer(p.world.Sources, p.render)
	defer renderer.Close()
	results := parallel.Map(rendersAtOnce, apps, func(app *v1alpha1.Application) manifests.Result {
		return p.renderOne(renderer, app, cluster)
	})

	for i, result := range results {
		for _, warning := range result.Warnings {
			p.warn("Application "+apps[i].Name, warning)
		}
		if result.Err != nil {
			p.fail("Application "+apps[i].Name, result.Err)
		}
		for _, object := range result.Objects {
			p.results = append(p.results, object.JSON)
		}
	}
}

func (p *preview) renderOne(renderer *manifests.Renderer, app *v1alpha1.Application, cluster manifests.Cluster) manifests.Result {
	project, err := p.world.Admit(app)
	if err != nil {
		return manifests.Result{Err: err}
	}
	request := desired.Request(app, p.world.Settings, project, cluster)
	// Files with no project give none to ask, but those that sources have made are among them by now.
	if known, found := p.files.Project(app.Spec.Project); found {
		request.Project = tenancy.RendersAs(known)
	}
	rendered, _ := renderer.Render(p.command.Context(), request, nil)
	if rendered.Err != nil {
		return *rendered
	}
	repeats, err := desired.Repeats(rendered.Objects, app.Spec.Destination.Namespace)
	if err != nil {
		return manifests.Result{Err: err}
	}
	return manifests.Result{Objects: rendered.Objects, Warnings: slices.Concat(rendered.Warnings, repeats)}
}
