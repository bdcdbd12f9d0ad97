package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// preview is the frame of the commands that need no cluster.
type preview struct {
	inputFlags
	repos  []string
	format string

	command *cobra.Command
	files   files
	world   desired.World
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
	flags.StringArrayVar(&p.repos, "repo", nil, "read a repository from a local folder, at every revision, as `URL=DIR`")
	flags.StringVarP(&p.format, "output", "o", "yaml", "yaml for a stream of documents, or json for one List")
	return p.command
}

func (p *preview) load(names []string) error {
	if p.format != "yaml" && p.format != "json" {
		return fmt.Errorf("--output is %q: use yaml or json", p.format)
	}
	folders := map[string]string{}
	for _, repo := range p.repos {
		url, dir, found := strings.Cut(repo, "=")
		if !found {
			return fmt.Errorf("--repo is %q: write it as URL=DIR", settings.DisplayURL(repo))
		}
		folders[url] = dir
	}
	for _, name := range names {
		if err := p.readFile(name); err != nil {
			p.fail("", err)
		}
	}
	current := settings.New(p.namespace, p.files.configMaps, p.files.secrets)
	if current.Config.Err != nil {
		return current.Config.Err
	}
	hub := source.NewHub(p.command.Context(), source.Options{Settings: func() *settings.Settings { return current }, Limits: p.fetch, Interactive: true})
	sources, err := source.WithFolders(folders, p.fetch, hub)
	p.world = desired.World{
		Settings: current, Sources: sources, Git: p.git, AllowedAPIs: p.allowedAPIs, Services: scm.NewCache(p.command.Context(), scm.Options{Objects: &p.files}),
		AnyCluster: !slices.ContainsFunc(current.Clusters(), func(c settings.Cluster) bool { return c.Secret != "" }),
	}
	if len(p.files.projects) > 0 {
		// The controller would make it. One in the files comes first, and wins.
		p.files.projects = append(p.files.projects, *tenancy.Default(p.namespace))
		p.world.Projects = &p.files
	}
	return err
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
	p.command.PrintErrf("warning: %s: %s\n", subject, message)
}

func (p *preview) fail(subject string, err error) {
	const maxShown = 100
	if subject != "" {
		subject += ": "
	}
	if p.failed++; p.failed <= maxShown {
		p.command.PrintErrf("error: %s%v\n", subject, err)
	}
}

func (p *preview) print() error {
	out := p.command.OutOrStdout()
	if p.format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		list := struct {
			APIVersion string            `json:"apiVersion"`
			Kind       string            `json:"kind"`
			Items      []json.RawMessage `json:"items"`
		}{"v1", "List", append([]json.RawMessage{}, p.results...)}
		if err := encoder.Encode(list); err != nil {
			return err
		}
	}
	for i := 0; i < len(p.results) && p.format == "yaml"; i++ {
		text, err := yaml.JSONToYAML(p.results[i])
		if err == nil {
			_, err = fmt.Fprintf(out, "---\n%s", text)
		}
		if err != nil {
			return err
		}
	}
	if p.failed > 0 {
		return fmt.Errorf("the output is incomplete (problems: %d)", p.failed)
	}
	return nil
}
