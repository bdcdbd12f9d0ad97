package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/forecast"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

type diffFlags struct {
	preview
	changeFlags
	base string
	// checkouts holds those that are open, by folder.
	checkouts map[string]source.Checkout
}

func diffCommand() *cobra.Command {
	f := &diffFlags{checkouts: map[string]source.Checkout{}}
	f.command = &cobra.Command{
		Use:     "diff FILE... --base REF",
		Short:   "Show what the working tree adds, changes and deletes since a revision, with no cluster",
		Example: "  flotilla diff argocd.yaml --base origin/main -o markdown",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(_ *cobra.Command, names []string) error { return f.run(names) },
	}
	flags := f.command.Flags()
	f.bindInputs(flags)
	f.bindRepos(flags)
	f.bindCluster(flags)
	f.bindChanges(flags)
	flags.StringVar(&f.base, "base", "HEAD", "the revision to compare with")
	return f.command
}

func (f *diffFlags) run(names []string) error {
	if err := f.validate(); err != nil {
		return err
	}
	older, newer, err := f.loadBothSides(names)
	if err != nil {
		return err
	}
	// What a broken file holds would look deleted.
	if newer.failures > 0 {
		return errors.New("the files must be mended before they can be compared")
	}
	if len(older.files.roots()) == 0 && len(newer.files.roots()) == 0 {
		f.warn("diff", "the files hold no Application, ApplicationSet or AppsSource")
	}

	before := older.side()
	defer before.Renderer.Close()
	after := newer.side()
	defer after.Renderer.Close()
	result := forecast.Compare(f.command.Context(), before, after)
	for _, warning := range result.Warnings {
		f.command.PrintErrln("warning:", warning)
	}
	return f.show(f.command, result.Items, result.Failures)
}

func (f *diffFlags) loadBothSides(names []string) (older, newer *preview, err error) {
	folders, err := f.foldersOrCheckout()
	if err != nil {
		return nil, nil, err
	}
	older = new(f.preview)
	older.quiet = true
	newer = new(f.preview)
	for _, name := range names {
		if err := f.readBoth(name, older, newer); err != nil {
			return nil, nil, err
		}
	}

	before := map[string]*source.Snapshot{}
	after := map[string]*source.Snapshot{}
	for url, dir := range folders {
		checkout, err := f.openRepository(dir)
		if err != nil {
			return nil, nil, err
		}
		before[url] = checkout.Before
		after[url] = checkout.After
	}

	// Both sides share what is fetched, so that a push to another repository cannot look like a part of the change.
	newerErr := newer.makeWorld(after, nil)
	olderErr := older.makeWorld(before, newer.remote)
	return older, newer, errors.Join(newerErr, olderErr)
}

// foldersOrCheckout lets the current checkout stand for its origin, unless --repo was given.
func (f *diffFlags) foldersOrCheckout() (map[string]string, error) {
	folders, err := f.folders()
	if err != nil || len(folders) > 0 {
		return folders, err
	}
	current, err := locateCheckout(".")
	if err == nil {
		folders[current.url] = current.top
	}
	return folders, nil
}

// openRepository also takes a folder that is in no checkout.
func (f *diffFlags) openRepository(dir string) (source.Checkout, error) {
	checkout, err := f.openCheckout(dir)
	if !errors.Is(err, source.ErrNoCheckout) {
		return checkout, err
	}
	f.warn(dir, "it is not in a git checkout, so both sides read it as it is")
	folder, err := source.OpenFolder(dir, f.fetch)
	return source.Checkout{Before: folder, After: folder}, err
}

func (f *diffFlags) openCheckout(dir string) (source.Checkout, error) {
	if checkout, isOpen := f.checkouts[dir]; isOpen {
		return checkout, nil
	}
	checkout, err := source.OpenCheckout(dir, f.base, f.fetch)
	if err != nil {
		return source.Checkout{}, err
	}
	f.checkouts[dir] = checkout
	return checkout, nil
}

// readBoth reads a file as it is now and as it was at the base. It may be absent from one of the two.
func (f *diffFlags) readBoth(name string, older, newer *preview) error {
	text, readErr := newer.readText(name)
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		return readErr
	}
	baseText, err := f.readAtBase(name, text)
	if err != nil {
		return err
	}
	if readErr != nil && baseText == nil {
		return readErr
	}

	if err := older.parse(name, baseText); err != nil {
		f.warn(f.base, err.Error())
	}
	return newer.parse(name, text)
}

// readAtBase returns nil for a file that the base lacks, and the current text for one that is in no checkout.
func (f *diffFlags) readAtBase(name string, current []byte) ([]byte, error) {
	if name == standardInput {
		return current, nil
	}
	dir := nearestExistingFolder(name)
	checkout, err := f.openCheckout(dir)
	if errors.Is(err, source.ErrNoCheckout) {
		return current, nil
	}
	if err != nil {
		return nil, err
	}

	inside, _ := filepath.Rel(dir, name) // The folder is a part of the name.
	text, err := checkout.Before.ReadFile(filepath.ToSlash(inside))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// nearestExistingFolder goes up from a file, whose own folder the change may have deleted.
func nearestExistingFolder(name string) string {
	dir := filepath.Dir(name)
	for {
		_, err := os.Stat(dir)
		if err == nil || dir == filepath.Dir(dir) {
			return dir
		}
		dir = filepath.Dir(dir)
	}
}

func (p *preview) side() forecast.Side {
	return forecast.Side{
		Roots:      p.files.roots(),
		World:      p.world,
		Renderer:   manifests.NewRenderer(p.world.Sources, p.render),
		Cluster:    p.offlineCluster(),
		AddProject: p.files.addProject,
	}
}
