package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// repoFlags name the local folders that stand in for repositories.
type repoFlags struct{ repos []string }

func (f *repoFlags) bindRepos(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.repos, "repo", nil, "read a repository from a local folder, as `URL=DIR`")
}

// folders maps each URL to its folder.
func (f *repoFlags) folders() (map[string]string, error) {
	folders := map[string]string{}
	for _, repo := range f.repos {
		url, dir, found := strings.Cut(repo, "=")
		if !found {
			return nil, fmt.Errorf("--repo is %q: write it as URL=DIR", settings.DisplayURL(repo))
		}
		folders[url] = dir
	}
	return folders, nil
}

func (f *repoFlags) openFolders(limits source.Limits) (map[string]*source.Snapshot, error) {
	folders, err := f.folders()
	if err != nil {
		return nil, err
	}
	opened := map[string]*source.Snapshot{}
	for url, dir := range folders {
		snapshot, err := source.OpenFolder(dir, limits)
		if err != nil {
			return nil, fmt.Errorf("the folder for %s: %w", settings.DisplayURL(url), err)
		}
		opened[url] = snapshot
	}
	return opened, nil
}
