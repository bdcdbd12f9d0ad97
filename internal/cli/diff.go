package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/forecast"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

type diffFlags struct {
	preview
	changeFlags
	merge source.Merge
	// checkouts holds those that are open, by folder.
	checkouts map[string]*source.Checkout
}

func diffCommand() *cobra.Command {
	f := &diffFlags{checkouts: map[string]*source.Checkout{}}
	f.command = &cobra.Command{
		Use:     "diff FILE... --base REF",
		Short:   "Show what merging the working tree adds, changes and deletes, with no cluster",
		Example: "  flotilla diff argocd.yaml --base origin/main -o markdown",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(_ *cobra.Command, names []string) error { return f.run(names) },
	}
	flags := f.command.Flags()
	f.bindInputs(flags)
	f.bindRepos(flags)
	f.bindCluster(flags)
	f.bindChanges(flags)
	flags.StringVar(&f.merge.Base, "base", "HEAD", "the revision to compare with")
	flags.StringVar(&f.merge.Into, "into", "",
		"the `BRANCH` that the change merges into; by default that of --base, or else of the pull request in CI, or else the default branch")
	return f.command
}

func (f *diffFlags) run(names []string) error {
	if err := f.validate(); err != nil {
		return err
	}
	collectLessOften()
	// GitHub and Gitea set the first of these, and GitLab the others.
	f.merge.LikelyInto = cmp.Or(os.Getenv("GITHUB_BASE_REF"), os.Getenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"))
	f.merge.DefaultBranch = os.Getenv("CI_DEFAULT_BRANCH")

	older := new(f.preview)
	older.quiet = true
	newer := new(f.preview)
	if err := f.loadBothSides(names, older, newer); err != nil {
		return f.showFailure(f.command, newer.shownFailures, err)
	}
	if len(older.files.roots()) == 0 && len(newer.files.roots()) == 0 {
		f.warn("diff", "the files hold no Application, ApplicationSet or AppsSource")
	}

	before := older.side()
	defer before.Renderer.Close()
	after := newer.side()
	defer after.Renderer.Close()
	// The newer side renders last, when there is no other work to do while a worker starts.
	after.Renderer.Warm()
	result := forecast.Compare(f.command.Context(), before, after)
	printWarnings(f.command, result.Warnings)

	var gaps []error
	for _, dir := range slices.Sorted(maps.Keys(f.checkouts)) {
		printWarnings(f.command, f.checkouts[dir].Doubts())
		gaps = append(gaps, f.checkouts[dir].Gaps()...)
	}
	return f.show(f.command, result.Items, slices.Concat(gaps, result.Failures))
}

func (f *diffFlags) loadBothSides(names []string, older, newer *preview) error {
	folders, err := f.foldersOrCheckout()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := f.readBoth(name, older, newer); err != nil {
			return err
		}
	}
	// What a broken file holds would look deleted.
	if newer.failures > 0 {
		return errors.New("the files must be mended before they can be compared")
	}

	checkouts := map[string]*source.Checkout{}
	for url, dir := range folders {
		checkouts[url], err = f.openRepository(dir)
		if err != nil {
			return err
		}
	}
	// Both sides share what is fetched, so that a push to another repository cannot look like a part of the change.
	before, after := source.WithCheckouts(checkouts, newer.newHub())
	return errors.Join(newer.makeWorld(after), older.makeWorld(before))
}

// foldersOrCheckout lets the current checkout stand for its origin, unless --repo was given.
func (f *diffFlags) foldersOrCheckout() (map[string]string, error) {
	folders, err := f.folders()
	if err != nil || len(folders) > 0 {
		return folders, err
	}
	current, err := locateCheckout(".")
	if err != nil {
		return nil, err
	}
	folders[current.url] = current.top
	return folders, nil
}

// openRepository also takes a folder that is in no checkout.
func (f *diffFlags) openRepository(dir string) (*source.Checkout, error) {
	checkout, err := f.openCheckout(dir)
	if !errors.Is(err, source.ErrNoCheckout) {
		return checkout, err
	}
	f.warn(dir, "it is not in a git checkout, so both sides read it as it is")
	folder, err := source.OpenFolder(dir, f.fetch)
	return source.Unchanged(folder), err
}

func (f *diffFlags) openCheckout(dir string) (*source.Checkout, error) {
	if checkout, isOpen := f.checkouts[dir]; isOpen {
		return checkout, nil
	}
	checkout, err := source.OpenCheckout(dir, f.merge, f.fetch)
	if err != nil {
		return nil, err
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
	baseText, text, err := f.readFromCheckout(name, text)
	if err != nil {
		return err
	}
	if readErr != nil && baseText == nil && text == nil {
		return readErr
	}

	if err := older.parse(name, baseText); err != nil {
		f.warn(f.merge.Base, err.Error())
	}
	return newer.parse(name, text)
}

// readFromCheckout gives nil for a side that lacks the file. One that is in no checkout is the same on both.
func (f *diffFlags) readFromCheckout(name string, onDisk []byte) (before, after []byte, err error) {
	if name == standardInput {
		return onDisk, onDisk, nil
	}
	dir := nearestExistingFolder(name)
	checkout, err := f.openCheckout(dir)
	if errors.Is(err, source.ErrNoCheckout) {
		return onDisk, onDisk, nil
	}
	if err != nil {
		return nil, nil, err
	}

	inside, _ := filepath.Rel(dir, name) // The folder is a part of the name.
	before, err = readIfPresent(checkout.Before, inside)
	if err != nil || onDisk != nil {
		return before, onDisk, err
	}
	// A sparse checkout may leave the file off the disk.
	after, err = readIfPresent(checkout.After, inside)
	return before, after, err
}

func readIfPresent(files *source.Snapshot, name string) ([]byte, error) {
	text, err := files.ReadFile(filepath.ToSlash(name))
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
