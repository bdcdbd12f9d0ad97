package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// maxFailuresShown keeps a mistake that every app shares from flooding the terminal.
const maxFailuresShown = 100

// preview is what the commands that need no cluster have in common: they read files, work on them, and print results.
type preview struct {
	inputFlags
	repoFlags
	format      string
	kubeVersion string
	apiVersions []string
	// quiet is set for the older side of a diff, whose problems are past.
	quiet bool

	command  *cobra.Command
	files    files
	world    desired.World
	results  []json.RawMessage
	failures int
	// shownFailures are those that have been printed.
	shownFailures []error
}

// attach makes a command load the files that it is given, call work, and print the results.
func (p *preview) attach(command *cobra.Command, work func()) {
	p.command = command
	command.Args = cobra.MinimumNArgs(1)
	command.RunE = func(_ *cobra.Command, names []string) error {
		if err := p.load(names); err != nil {
			return err
		}
		work()
		return p.print()
	}
	flags := p.command.Flags()
	p.bindInputs(flags)
	p.bindRepos(flags)
	flags.StringVarP(&p.format, "output", "o", "yaml", "yaml for a stream of documents, or json for one List")
}

func (p *preview) bindCluster(flags *pflag.FlagSet) {
	p.bindLocalPlugins(flags)
	flags.StringVar(&p.kubeVersion, "kube-version", manifests.NewOfflineCluster().KubeVersion, "the Kubernetes version that charts see")
	flags.StringSliceVar(&p.apiVersions, "api-versions", nil,
		"API versions that charts see besides the built-in ones, as group/version or group/version/Kind")
}

func (p *preview) offlineCluster() manifests.OfflineCluster {
	builtIn := manifests.NewOfflineCluster().APIVersions
	return manifests.OfflineCluster{KubeVersion: p.kubeVersion, APIVersions: slices.Concat(builtIn, p.apiVersions)}
}

func (p *preview) load(names []string) error {
	if err := checkFormat(p.format, "yaml", "json"); err != nil {
		return err
	}
	folders, err := p.openFolders(p.fetch)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := p.readFile(name); err != nil {
			p.fail("", err)
		}
	}
	return p.makeWorld(source.WithFolders(folders, p.newHub()))
}

func (p *preview) settings() *settings.Settings {
	return settings.New(p.namespace, p.files.configMaps, p.files.secrets)
}

// newHub fetches the repositories that no folder stands in for, with the credentials in the files.
func (p *preview) newHub() source.Provider {
	current := p.settings()
	return source.NewHub(p.command.Context(), source.Options{
		Settings:    func() *settings.Settings { return current },
		Limits:      p.fetch,
		Interactive: true,
	})
}

func (p *preview) makeWorld(sources source.Provider) error {
	ctx := p.command.Context()
	current := p.settings()
	var err error
	p.inputFlags, err = p.withParams(p.command.Flags(), current.Params)
	if err != nil {
		return err
	}
	hasClusterSecrets := slices.ContainsFunc(current.Clusters(), func(c settings.Cluster) bool { return c.Secret != "" })
	p.world = desired.World{
		Settings:    current,
		Sources:     sources,
		Services:    scm.NewCache(ctx, scm.Options{Objects: &p.files, StrictTokens: p.strictTokens}),
		Git:         p.git,
		AllowedAPIs: p.allowedAPIs,
		AnyCluster:  !hasClusterSecrets,
	}
	p.world.Renderer = manifests.NewRenderer(p.world.Sources, p.render)
	context.AfterFunc(ctx, p.world.Renderer.Close)
	if len(p.files.projects) > 0 {
		// The controller would make the default project. One in the files comes first, and so wins.
		p.files.projects = append(p.files.projects, *tenancy.Default(p.namespace))
		p.world.Projects = &p.files
	}
	return current.Config.Err
}

// children makes the Applications and the projects of every set and source in the files. The first to generate a name gets it.
func (p *preview) children() (apps []*v1alpha1.Application, projects []*v1alpha1.AppProject) {
	ctx := p.command.Context()
	owners := desired.Owners{}
	collect := func(kind schema.GroupKind, parent metav1.Object, generated *desired.Children) {
		key := resource.NewKey(kind, cmp.Or(parent.GetNamespace(), p.namespace), parent.GetName())
		claimed := owners.Claim(key, generated)
		p.reportProblems(key.Kind+" "+key.Name, claimed)
		apps = append(apps, claimed.Applications...)
		projects = append(projects, claimed.Projects...)
		for _, project := range claimed.Projects {
			p.files.addProject(project)
		}
	}

	for i := range p.files.sets {
		set := &p.files.sets[i]
		collect(resource.Set, set, desired.Generate(ctx, set, p.world))
	}
	for i := range p.files.sources {
		appsSource := &p.files.sources[i]
		found, _ := desired.Discover(ctx, appsSource, p.world, discovery.Existing{})
		collect(resource.AppsSource, appsSource, found)
	}
	return apps, projects
}

func (p *preview) reportProblems(parent string, children *desired.Children) {
	for _, warning := range children.Warnings {
		p.warn(parent, warning)
	}
	for _, failure := range children.Failures {
		p.fail(parent, failure.Err)
	}
}

func (p *preview) warn(subject, message string) {
	if !p.quiet {
		p.command.PrintErrf("warning: %s: %s\n", subject, message)
	}
}

func (p *preview) fail(subject string, err error) {
	p.failures++
	if p.quiet || p.failures > maxFailuresShown {
		return
	}
	if subject != "" {
		err = fmt.Errorf("%s: %w", subject, err)
	}
	p.shownFailures = append(p.shownFailures, err)
	p.command.PrintErrln("error:", err)
}

// print writes the results that there are, and then fails if some are missing.
func (p *preview) print() error {
	if err := p.printResults(); err != nil {
		return err
	}
	if p.failures > 0 {
		return incompleteOutput(p.failures)
	}
	return nil
}

func (p *preview) printResults() error {
	if p.format == "json" {
		return printData(p.command, p.format, listOf(p.results))
	}
	for _, result := range p.results {
		if err := printData(p.command, p.format, result); err != nil {
			return err
		}
	}
	return nil
}
