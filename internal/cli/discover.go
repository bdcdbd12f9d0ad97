package cli

import (
	"cmp"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/config"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// placeholderURL stands for a folder that is no checkout.
const placeholderURL = "https://git.example.com/org/"

func discoverCommand() *cobra.Command {
	p, source := &preview{}, &flotilla.AppsSource{TypeMeta: metav1.TypeMeta{APIVersion: flotilla.GroupVersion.String(), Kind: flotilla.KindAppsSource}}
	p.command = &cobra.Command{
		Use: "discover DIR|URL", Short: "Show the apps that an AppsSource would find, and why", Args: cobra.ExactArgs(1),
		Example: "  flotilla discover . --exclude '**/experimental'\n  flotilla discover . -o yaml | kubectl apply -f -",
		RunE:    func(_ *cobra.Command, args []string) error { return p.discover(source, args[0]) },
	}
	flags := p.command.Flags()
	p.bind(flags)
	flags.StringVar(&source.Spec.Path, "path", "", "the folder to scan")
	flags.StringVar(&source.Spec.Revision, "revision", "", "the revision of a URL to scan")
	flags.StringArrayVar(&source.Spec.Include, "include", nil, "look only at the folders that match this `pattern`, and all below them")
	flags.StringArrayVar(&source.Spec.Exclude, "exclude", nil, "leave out the folders that match this `pattern`, and all below them")
	flags.StringVarP(&p.format, "output", "o", "table", "table, or yaml or json for the AppsSource")
	return p.command
}

func (p *preview) discover(source *flotilla.AppsSource, where string) error {
	asTable := p.format == "table"
	if asTable {
		p.format = "yaml"
	}
	if source.Spec.RepoURL = where; !strings.Contains(where, ":") {
		top, inside, url, err := checkoutOf(where)
		if err != nil {
			return err
		}
		if source.Spec.RepoURL, p.repos = url, []string{url + "=" + top}; inside != "." {
			source.Spec.Path = path.Join(inside, source.Spec.Path)
		}
		if strings.HasPrefix(url, placeholderURL) && !asTable {
			p.warn(where, "it has no remote named origin, so spec.repoURL is a placeholder: replace it")
		}
	}
	source.Name, source.Namespace = discovery.Label(strings.TrimSuffix(path.Base(source.Spec.RepoURL), ".git")), p.namespace
	if err := p.load(nil); err != nil {
		return err
	}
	children, result := desired.Discover(p.command.Context(), source, p.world, nil)
	p.report("AppsSource "+source.Name, children)
	if asTable {
		return cmp.Or(p.printFindings(result), p.print())
	}
	encoded, err := json.Marshal(source)
	p.results = append(p.results, encoded)
	return cmp.Or(err, p.print())
}

// checkoutOf finds the top of the checkout that holds a folder, and where that was cloned from.
func checkoutOf(dir string) (top, inside, url string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", "", "", err
	}
	for top = dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		text, err := os.ReadFile(filepath.Join(top, ".git", "config")) //nolint:gosec // The user named the folder.
		if checkout := config.NewConfig(); err == nil && checkout.Unmarshal(text) == nil {
			inside, err = filepath.Rel(top, dir)
			if origin := checkout.Remotes["origin"]; origin != nil && len(origin.URLs) > 0 && strings.Contains(origin.URLs[0], ":") {
				return top, filepath.ToSlash(inside), strings.Replace(settings.DisplayURL(origin.URLs[0]), "://***@", "://", 1), err
			}
			return top, filepath.ToSlash(inside), placeholderURL + discovery.Label(filepath.Base(top)) + ".git", err
		}
	}
	return dir, ".", placeholderURL + discovery.Label(filepath.Base(dir)) + ".git", nil
}

func (p *preview) printFindings(result *discovery.Result) error {
	table := newTable(p.command)
	table.row("NAME", "PATH", "TYPE", "NAMESPACE", "WHY")
	for _, app := range result.Apps {
		table.row(app.Name, app.Origin, app.Type, app.Spec.Destination.Namespace, app.Why)
	}
	if len(result.Passed) > 0 {
		table.row()
		table.row("PASSED OVER", "WHY")
	}
	for _, passed := range result.Passed {
		table.row(passed.Path, passed.Why)
	}
	return table.Flush()
}
