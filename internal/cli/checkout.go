package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/config"

	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// placeholderURL begins the URL that is made up for a folder with no origin.
const placeholderURL = "https://git.example.com/org/"

// checkoutLocation is where a folder lies in a git checkout. A folder that is in none counts as a checkout of its own.
type checkoutLocation struct {
	// top is the checkout's folder, and inside the path from there, with slashes.
	top, inside string
	// url is where the checkout was cloned from, without credentials. It is a placeholder unless hasOrigin is set.
	url       string
	hasOrigin bool
}

func locateCheckout(dir string) (checkoutLocation, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return checkoutLocation{}, err
	}
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		gitConfig := readGitConfig(top)
		if gitConfig == nil {
			continue
		}
		inside, err := filepath.Rel(top, dir)
		if err != nil {
			return checkoutLocation{}, err
		}
		origin := originURL(gitConfig)
		return checkoutLocation{
			top:       top,
			inside:    filepath.ToSlash(inside),
			url:       cmp.Or(origin, placeholderFor(top)),
			hasOrigin: origin != "",
		}, nil
	}
	return checkoutLocation{top: dir, inside: ".", url: placeholderFor(dir)}, nil
}

// readGitConfig returns nil unless the folder is the top of a checkout.
func readGitConfig(dir string) *config.Config {
	text, err := os.ReadFile(filepath.Join(dir, ".git", "config")) //nolint:gosec // The user named the folder.
	if err != nil {
		return nil
	}
	gitConfig := config.NewConfig()
	if err := gitConfig.Unmarshal(text); err != nil {
		return nil
	}
	return gitConfig
}

func originURL(gitConfig *config.Config) string {
	origin := gitConfig.Remotes["origin"]
	if origin == nil || len(origin.URLs) == 0 || !isURL(origin.URLs[0]) {
		return ""
	}
	masked := settings.DisplayURL(origin.URLs[0])
	return strings.Replace(masked, "://***@", "://", 1)
}

func placeholderFor(dir string) string {
	return placeholderURL + discovery.Label(filepath.Base(dir)) + ".git"
}

// isURL tells a repository's address, such as git@host:repo, from a local path.
func isURL(text string) bool { return strings.Contains(text, ":") }
