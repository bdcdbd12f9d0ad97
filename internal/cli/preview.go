package cli

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// preview is the frame of the commands that need no cluster.
type preview struct {
	inputFlags
	repoFlags
	format, kubeVersion string
	apiVersions         []string
	// quiet is set for the older side of a diff, whose problems are past.
	quiet bool

	command *cobra.Command
	files   files
	world   desired.World
	remote  source.Provider
	results []json.RawMessage
	failed  int
}

func (p *preview) newCommand(use, short, example string, run func()) *cobra.Command {
	p.command = &cobra.Command{
		Use: use, Short: short, Example: example, Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error {
			if err := p.load(names); err != nil {
				return err
			}
			run()
			return p.print()
		},
	}
	flags := p.command.Flags()
	p.bind(flags)
	p.bindRepos(flags)
	flags.StringVarP(&p.format, "output", "o", "yaml", "yaml for a stream of documents, or json for one List")
	return p.command
}

func (p *preview) bindCluster(flags *pflag.FlagSet) {
	flags.StringVar(&p.kubeVersion, "kube-version", manifests.NewOfflineCluster().KubeVersion, "the Kubernetes version that charts see")
	flags.StringSliceVar(&p.apiVersions, "api-versions", nil, "API versions that charts see besides the built-in ones, as group/version or group/version/Kind")
}

func (p *preview) offlineCluster() manifests.OfflineCluster {
	return manifests.OfflineCluster{KubeVersion: p.kubeVersion, APIVersions: append(manifests.NewOfflineCluster().APIVersions, p.apiVersions...)}
}

func (p *preview) load(names []string) error {
	if err := oneOf(p.format, "yaml", "json"); err != nil {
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
	return p.makeWorld(folders, nil)
}

// makeWorld reads what is in no folder from remote, or with none, from a hub of its own.
func (p *preview) makeWorld(folders map[string]*source.Snapshot, remote source.Provider) error {
	current := settings.New(p.namespace, p.files.configMaps, p.files.secrets)
	if p.remote = remote; remote == nil {
		p.remote = source.NewHub(p.command.Context(), source.Options{Settings: func() *settings.Settings { return current }, Limits: p.fetch, Interactive: true})
	}
	p.world = desired.World{
		Settings: current, Sources: source.WithFolders(folders, p.remote), Git: p.git, AllowedAPIs: p.allowedAPIs, Services: scm.NewCache(p.command.Context(), scm.Options{Objects: &p.files, StrictTokens: p.strictTokens}),
		AnyCluster: !slices.ContainsFunc(current.Clusters(), func(c settings.Cluster) bool { return c.Secret != "" }),
	}
	if len(p.files.projects) > 0 {
		// The controller would make it. One in the files comes first, and wins.
		p.files.projects = append(p.files.projects, *tenancy.Default(p.namespace))
		p.world.Projects = &p.files
	}
	return current.Config.Err
}

// children makes the Applications of every set and source in the files.
func (p *preview) children() (apps []*v1alpha1.Application) {
	ctx := p.command.Context()
	for i := range p.files.sets {
		set := &p.files.sets[i]
		apps = append(apps, p.report("ApplicationSet "+set.Name, desired.Generate(ctx, set, p.world))...)
	}
	for i := range p.files.sources {
		source := &p.files.sources[i]
		found, _ := desired.Discover(ctx, source, p.world, nil)
		apps = append(apps, p.report("AppsSource "+source.Name, found)...)
	}
	return apps
}

func (p *preview) report(parent string, children *desired.Children) []*v1alpha1.Application {
	for _, warning := range children.Warnings {
		p.warn(parent, warning)
	}
	for _, failure := range children.Failures {
		p.fail(parent, failure.Err)
	}
	return children.Applications
}

func (p *preview) warn(subject, message string) {
	if !p.quiet {
		p.command.PrintErrf("warning: %s: %s\n", subject, message)
	}
}

func (p *preview) fail(subject string, err error) {
	const maxShown = 100
	if subject != "" {
		subject += ": "
	}
	if p.failed++; p.failed <= maxShown && !p.quiet {
		p.command.PrintErrf("error: %s%v\n", subject, err)
	}
}

func (p *preview) print() error {
	if p.format == "json" {
		if err := printData(p.command, p.format, listOf(p.results)); err != nil {
			return err
		}
	}
	for i := 0; i < len(p.results) && p.format == "yaml"; i++ {
		if err := printData(p.command, p.format, p.results[i]); err != nil {
			return err
		}
	}
	if p.failed > 0 {
		return fmt.Errorf("the output is incomplete (problems: %d)", p.failed)
	}
	return nil
}
