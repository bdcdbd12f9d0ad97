package cli

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
)

func discoverCommand() *cobra.Command {
	source := &flotilla.AppsSource{
		TypeMeta: metav1.TypeMeta{APIVersion: flotilla.GroupVersion.String(), Kind: flotilla.KindAppsSource},
	}
	p := &preview{}
	p.command = &cobra.Command{
		Use:     "discover DIR|URL",
		Short:   "Show the apps that an AppsSource would find, and why",
		Example: "  flotilla discover . --exclude '**/experimental'\n  flotilla discover . -o yaml | kubectl apply -f -",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return p.discover(source, args[0]) },
	}
	flags := p.command.Flags()
	p.bindInputs(flags)
	flags.StringVar(&source.Spec.Path, "path", "", "the folder to scan")
	flags.StringVar(&source.Spec.Revision, "revision", "", "the revision of a URL to scan")
	flags.StringArrayVar(&source.Spec.Include, "include", nil, "look only at the folders that match this `pattern`, and all below them")
	flags.StringArrayVar(&source.Spec.Exclude, "exclude", nil, "leave out the folders that match this `pattern`, and all below them")
	flags.StringVarP(&p.format, "output", "o", "table", "table, or yaml or json for the AppsSource")
	return p.command
}

func (p *preview) discover(source *flotilla.AppsSource, where string) error {
	// A preview knows only YAML and JSON. The table is printed here, and leaves it no results to print.
	asTable := p.format == "table"
	if asTable {
		p.format = "yaml"
	}

	source.Spec.RepoURL = where
	if !isURL(where) {
		location, err := locateCheckout(where)
		if err != nil {
			return err
		}
		p.pointAtFolder(source, location)
		if !location.hasOrigin && !asTable {
			p.warn(where, "it has no remote named origin, so spec.repoURL is a placeholder: replace it")
		}
	}
	repository := strings.TrimSuffix(path.Base(source.Spec.RepoURL), ".git")
	source.Name = discovery.Label(repository)
	source.Namespace = p.namespace
	if err := p.load(nil); err != nil {
		return err
	}

	children, result := desired.Discover(p.command.Context(), source, p.world, discovery.Existing{})
	p.reportProblems("AppsSource "+source.Name, children)
	if asTable {
		if err := p.printFindings(result); err != nil {
			return err
		}
		return p.print()
	}
	encoded, err := json.Marshal(source)
	if err != nil {
		return err
	}
	p.results = append(p.results, encoded)
	return p.print()
}

// pointAtFolder gives a source the URL and the path of a local folder, and has the checkout stand in for that URL.
func (p *preview) pointAtFolder(source *flotilla.AppsSource, location checkoutLocation) {
	source.Spec.RepoURL = location.url
	if location.inside != "." {
		source.Spec.Path = path.Join(location.inside, source.Spec.Path)
	}
	p.repos = []string{location.url + "=" + location.top}
}

func (p *preview) printFindings(result *discovery.Result) error {
	table := newTable(p.command)
	table.row("NAME", "PATH", "TYPE", "NAMESPACE", "WHY", "STATE")
	var settings [][]string
	for _, app := range result.Apps {
		if app.Proposed == "" {
			table.row(app.Name, app.Origin, app.Type, app.Spec.Destination.Namespace, app.Why, "deployed")
		} else {
			table.row(app.Name, app.Origin, app.Type, app.Spec.Destination.Namespace, app.Why, "proposed: "+app.Proposed)
		}
		for _, setting := range app.Settings() {
			settings = append(settings, []string{app.Name, setting.Name, setting.Value, setting.From})
		}
	}

	if len(result.Passed) > 0 {
		table.row()
		table.row("PASSED OVER", "WHY", "STATE")
	}
	for _, passed := range result.Passed {
		table.row(passed.Path, passed.Why, "skipped")
	}

	if len(settings) > 0 {
		table.row()
		table.row("APP", "SETTING", "VALUE", "FROM")
	}
	for _, row := range settings {
		table.row(row...)
	}
	return table.Flush()
}
