package cli

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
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
	top, origin, err := source.LocateCheckout(dir)
	if errors.Is(err, source.ErrNoCheckout) {
		return checkoutLocation{top: dir, inside: ".", url: placeholderFor(dir)}, nil
	}
	if err != nil {
		return checkoutLocation{}, err
	}
	inside, err := filepath.Rel(top, dir)
	if err != nil {
		return checkoutLocation{}, err
	}
	origin = withoutCredentials(origin)
	return checkoutLocation{top: top, inside: filepath.ToSlash(inside), url: cmp.Or(origin, placeholderFor(top)), hasOrigin: origin != ""}, nil
}

// withoutCredentials is empty for a local path.
func withoutCredentials(url string) string {
	if !isURL(url) {
		return ""
	}
	return strings.Replace(settings.DisplayURL(url), "://***@", "://", 1)
}

func placeholderFor(dir string) string {
	return placeholderURL + discovery.Label(filepath.Base(dir)) + ".git"
}

// isURL tells a repository's address, such as git@host:repo, from a local path.
func isURL(text string) bool { return strings.Contains(text, ":") }
