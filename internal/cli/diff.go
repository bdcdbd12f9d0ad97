package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/forecast"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

type diffFlags struct {
	preview
	changeFlags
	base string
	// checkouts are by folder.
	checkouts map[string]source.Checkout
}

func diffCommand() *cobra.Command {
	f := &diffFlags{checkouts: map[string]source.Checkout{}}
	f.command = &cobra.Command{
		Use: "diff FILE... --base REF", Short: "Show what the working tree adds, changes and deletes since a revision, with no cluster",
		Example: "  flotilla diff argocd.yaml --base origin/main -o markdown", Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error { return f.run(names) },
	}
	flags := f.command.Flags()
	f.bind(flags)
	f.bindRepos(flags)
	f.bindCluster(flags)
	f.bindChanges(f.command)
	flags.StringVar(&f.base, "base", "HEAD", "the revision to compare with")
	return f.command
}

func (f *diffFlags) run(names []string) error {
	if err := f.validate(); err != nil {
		return err
	}
	folders, err := f.folders()
	if err != nil {
		return err
	}
	if top, _, url, err := checkoutOf("."); err == nil && len(folders) == 0 {
		folders[url] = top
	}
	old, now := f.preview, f.preview
	old.quiet = true
	for _, name := range names {
		if err := f.readBoth(name, &old, &now); err != nil {
			return err
		}
	}
	before, after := map[string]*source.Snapshot{}, map[string]*source.Snapshot{}
	for url, dir := range folders {
		checkout, err := f.open(dir)
		if errors.Is(err, source.ErrNoCheckout) {
			f.warn(dir, "it is not in a git checkout, so both sides read it as it is")
			checkout.After, err = source.OpenFolder(dir, f.fetch)
			checkout.Before = checkout.After
		}
		if err != nil {
			return err
		}
		before[url], after[url] = checkout.Before, checkout.After
	}
	if err := errors.Join(now.makeWorld(after, nil), old.makeWorld(before, now.remote)); err != nil {
		return err
	}
	if len(now.files.roots())+len(old.files.roots()) == 0 && now.failed == 0 {
		f.warn("diff", "the files hold no Application, ApplicationSet or AppsSource")
	}
	// What a broken file holds would look deleted.
	if now.failed > 0 {
		return errors.New("the files must be mended before they can be compared")
	}
	older, newer := old.side(), now.side()
	defer older.Renderer.Close()
	defer newer.Renderer.Close()
	result := forecast.Compare(f.command.Context(), older, newer)
	for _, warning := range result.Warnings {
		f.command.PrintErrln("warning:", warning)
	}
	return f.show(result.Items, result.Failures)
}

func (f *diffFlags) open(dir string) (checkout source.Checkout, err error) {
	if checkout = f.checkouts[dir]; checkout.After == nil {
		checkout, err = source.OpenCheckout(dir, f.base, f.fetch)
		f.checkouts[dir] = checkout
	}
	return checkout, err
}

// readBoth reads a file now and at the base. It may be absent from one side, and is the same on both outside a checkout.
func (f *diffFlags) readBoth(name string, old, now *preview) error {
	text, absent := now.readText(name)
	if absent != nil && !errors.Is(absent, fs.ErrNotExist) {
		return absent
	}
	earlier := text
	dir := filepath.Dir(name)
	for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	if checkout, err := f.open(dir); name != "-" && !errors.Is(err, source.ErrNoCheckout) {
		inside, _ := filepath.Rel(dir, name) // The folder is a part of the name.
		if err == nil {
			earlier, err = checkout.Before.ReadFile(filepath.ToSlash(inside))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if absent != nil && earlier == nil {
		return absent
	}
	if err := old.parse(name, earlier); err != nil {
		f.warn(f.base, err.Error())
	}
	return now.parse(name, text)
}

func (p *preview) side() forecast.Side {
	return forecast.Side{
		Roots: p.files.roots(), World: p.world, Renderer: manifests.NewRenderer(p.world.Sources, p.render), Cluster: p.offlineCluster(),
		AddProject: func(project *v1alpha1.AppProject) {
			p.files.projects = append([]v1alpha1.AppProject{*project}, p.files.projects...)
		},
	}
}

// changeFlags are those of the commands that show changes.
type changeFlags struct {
	output   string
	exitCode bool
	printer  *cobra.Command
}

func (f *changeFlags) bindChanges(command *cobra.Command) {
	f.printer = command
	command.Flags().StringVarP(&f.output, "output", "o", "text", "text, markdown for a pull request, or json")
	command.Flags().BoolVar(&f.exitCode, exitCodeFlag, false, "exit with 1 if there are differences, and 2 on an error")
}

func (f *changeFlags) validate() error { return oneOf(f.output, "text", "markdown", "json") }

func (f *changeFlags) show(items []change.Item, failures []error) (err error) {
	switch out := f.printer.OutOrStdout(); f.output {
	case "json":
		err = printData(f.printer, f.output, append([]change.Item{}, items...))
	case "markdown":
		_, err = fmt.Fprint(out, change.Markdown(items, failures))
	default:
		_, err = fmt.Fprint(out, change.Text(items, usesColour()))
	}
	for _, failure := range failures {
		f.printer.PrintErrln("error:", failure)
	}
	switch {
	case err == nil && len(failures) > 0:
		return fmt.Errorf("the output is incomplete (problems: %d)", len(failures))
	case err == nil && f.exitCode && len(items) > 0:
		return errDifferences
	}
	return err
}
