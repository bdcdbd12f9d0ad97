package discovery

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var (
	// genericSegments are the folder names that say nothing about an app, and so are no part of its name.
	genericSegments = append([]string{"apps", "charts", "manifests", "deploy", "k8s", "base"}, environmentParents...)
	notInLabel      = regexp.MustCompile(`[^a-z0-9-]+`)
)

// name gives an app's name, without and with the prefix and the environment. It depends
// on the folder's own path and settings alone, so that adding a folder renames nothing.
func (s *scan) name(d *folder, shared bool) (baseName, name string) {
	base := s.nameFromPath(d.dir)
	var nameInEnvironment string
	if d.settings != nil {
		base = cmp.Or(d.settings.Name, base)
		nameInEnvironment = d.settings.Environments[s.env.Name].Name
	}

	switch {
	case nameInEnvironment != "":
		return Label(base), Label(s.spec.NamePrefix + nameInEnvironment)
	case shared:
		return Label(base), Label(s.spec.NamePrefix + base + "-" + s.env.Name)
	}
	return Label(base), Label(s.spec.NamePrefix + base)
}

// nameOf is name for any candidate. Where the evidence deploys one folder in several ways, each app has the owners' name for it.
func (s *scan) nameOf(c candidate) (baseName, name string) {
	baseName, name = s.name(c.folder, c.shared)
	switch {
	case c.deployment == nil || (c.explicit && c.settings != nil && c.settings.setsName(s.env.Name) && !c.hasNamesakes):
		return baseName, name
	case c.live != nil:
		return baseName, c.live.Name
	case !c.hasNamesakes:
		return baseName, name
	}
	baseName = Label(c.deployment.Name)
	if s.env.Name != "" && !strings.Contains(baseName, s.environmentLabel()) {
		return baseName, Label(s.spec.NamePrefix + baseName + "-" + s.env.Name)
	}
	return baseName, Label(s.spec.NamePrefix + baseName)
}

func (s *scan) nameFromPath(dir string) string {
	var kept []string
	startsWithEnvironment := false
	for _, segment := range segments(dir) {
		if len(kept) == 0 && isEnvironmentParent(segment) {
			startsWithEnvironment = true
		}
		if !slices.Contains(genericSegments, segment) {
			kept = append(kept, segment)
		}
	}

	// A path such as overlays/prod does not say what the app is, so the source's name does.
	prefix := s.repository.Name
	if prefix == "" && (len(kept) == 0 || startsWithEnvironment) {
		prefix = s.source.Name
	}
	return strings.Trim(prefix+"-"+strings.Join(kept, "-"), "-")
}

// Label makes text a DNS label. A hash keeps those apart that are too long, or have no usable letter.
func Label(text string) string {
	const hashLength = 8
	label := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if label != "" && len(label) <= validation.DNS1123LabelMaxLength {
		return label
	}

	sum := sha256.Sum256([]byte(text))
	kept := strings.TrimRight(label[:min(len(label), validation.DNS1123LabelMaxLength-hashLength-1)], "-")
	return fmt.Sprintf("%s-%x", cmp.Or(kept, "app"), sum[:hashLength/2])
}

// resolveNameConflicts leaves each name to one app. Of the others, one that the evidence names is renamed, and a guess fails.
func (f *finder) resolveNameConflicts() {
	byName := map[string][]*App{}
	for _, app := range f.Apps {
		byName[app.Name] = append(byName[app.Name], app)
	}

	for _, name := range slices.Sorted(maps.Keys(byName)) {
		conflicting := byName[name]
		if len(conflicting) == 1 {
			continue
		}
		winner := chooseWinner(conflicting, f.existing(name))
		for _, app := range conflicting {
			if app != winner && app.deployment != nil {
				f.rename(app, byName)
			} else if app != winner {
				app.failure = fmt.Errorf("%s and %s both get the name %q, which the first keeps: set name in a %s",
					winner.Origin, app.Origin, name, settingsFile)
			}
		}
	}
}

// rename tries the owners' name, then the whole path, and then one with a hash. The child keeps that name from then on.
func (f *finder) rename(app *App, taken map[string][]*App) {
	sum := sha256.Sum256([]byte(app.Origin + " " + app.deployment.String()))
	place, _ := environmentIn(path.Dir(app.deployment.File))
	for _, text := range []string{app.deployment.Name, app.dir, app.baseName + "-" + place, fmt.Sprintf("%s-%x", app.baseName, sum[:4])} {
		app.Name = Label(f.spec.NamePrefix + text + "-" + app.Environment)
		if taken[app.Name] == nil {
			break
		}
	}
	taken[app.Name] = []*App{app}
}

// chooseWinner leaves a name to the app that is the current child, if any is, or else to the one with the shortest path.
func chooseWinner(conflicting []*App, current *argo.Application) *App {
	slices.SortStableFunc(conflicting, func(a, b *App) int {
		return cmp.Or(len(a.Origin)-len(b.Origin), cmp.Compare(a.Origin, b.Origin))
	})
	if i := slices.IndexFunc(conflicting, func(app *App) bool { return app.candidate.live != nil }); i >= 0 {
		return conflicting[i]
	}
	if current != nil {
		for _, app := range conflicting {
			if sameFolders(app.Application, current) {
				return app
			}
		}
	}
	return conflicting[0]
}

func sameFolders(a, b *argo.Application) bool {
	return slices.EqualFunc(a.Spec.AllSources(), b.Spec.AllSources(), func(x, y argo.ApplicationSource) bool {
		return x.RepoURL == y.RepoURL && x.Path == y.Path
	})
}
