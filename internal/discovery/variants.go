package discovery

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/document"
)

// This file proposes the apps that are alternatives to one another, and would all land in one cluster.

const (
	// maxVariants is the most neighbours that are compared. More than that are a fleet, and no variants.
	maxVariants = 8
	// maxComparedFiles bounds the files that one scan parses for this.
	maxComparedFiles = 2000
)

var (
	environmentName = regexp.MustCompile(`(?i)^(dev|develop|development|nonprod|preprod|prd|prod|production|qa|` +
		`stage|staging|stg|test|testing|uat)\d*$`)
	word = regexp.MustCompile(`[A-Za-z0-9]+`)
)

func isClusterParent(name string) bool {
	return isEnvironmentParent(name) || name == "clusters" || name == "env"
}

// environmentIn finds the first folder of a path that stands for an environment or a cluster.
// among is the same for the paths of the other environments.
func environmentIn(dir string) (environment, among string) {
	names := segments(dir)
	for i, name := range names {
		above := path.Join(names[:i]...)
		isOneOfSeveral := i > 0 && isClusterParent(names[i-1]) && !isClusterParent(name) && !slices.Contains(baseNames, name)
		if environmentName.MatchString(name) || isOneOfSeveral {
			return name, above + "/*"
		}
		words := word.FindAllString(name, -1)
		if len(words) > 1 && environmentName.MatchString(words[len(words)-1]) {
			return words[len(words)-1], above + "/" + strings.Join(words[:len(words)-1], "-") + "-*"
		}
	}
	return "", ""
}

// groups gathers apps by a key. An empty key leaves an app out.
func groups(apps []*App, keyOf func(*App) string) [][]*App {
	byKey := map[string][]*App{}
	for _, app := range apps {
		if key := keyOf(app); key != "" {
			byKey[app.cluster+"\x00"+key] = append(byKey[app.cluster+"\x00"+key], app)
		}
	}
	maps.DeleteFunc(byKey, func(_ string, group []*App) bool { return len(group) < 2 })
	var found [][]*App
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		found = append(found, byKey[key])
	}
	return found
}

// doubtRivals gives each app of a group a doubt if another differs from it in some respect.
func doubtRivals(group []*App, respect func(*App) string, doubt func(rival *App) string) {
	first := group[0]
	other := slices.IndexFunc(group, func(app *App) bool { return respect(app) != respect(first) })
	if other < 0 {
		return
	}
	for _, app := range group {
		rival := first
		if respect(app) == respect(first) {
			rival = group[other]
		}
		app.doubt(doubt(rival))
	}
}

// doubtEnvironments is for a source that lists no environments, in a repository that has several.
func doubtEnvironments(apps []*App) {
	// The place of an app is that of its folder. For Flux it is that of the cluster's entry point, if that is named after an environment.
	place := func(app *App) (environment, among string) {
		if app.deployment == nil {
			return environmentOfGuess(app.candidate)
		}
		environment, among = environmentIn(path.Dir(app.deployment.File))
		if !app.deployment.IsFlux() || app.isForEveryCluster || !environmentName.MatchString(environment) {
			return "", ""
		}
		return environment, "flux " + among
	}
	among := func(app *App) string {
		_, among := place(app)
		return among
	}
	environment := func(app *App) string {
		environment, _ := place(app)
		return environment
	}
	for _, group := range groups(apps, among) {
		doubtRivals(group, environment, func(rival *App) string {
			return fmt.Sprintf("it is for one environment and %s for another, and both would land in one cluster: list them in spec.environments", rival.Origin)
		})
	}
}

// environmentOfGuess takes overlays with names of their own for environments only if they have the same base.
func environmentOfGuess(c candidate) (environment, among string) {
	environment, among = environmentIn(c.dir)
	if environmentName.MatchString(environment) || path.Base(path.Dir(among)) != "overlays" {
		return environment, among
	}
	if c.kustomization == nil {
		return "", ""
	}
	base := slices.IndexFunc(c.kustomization.resources, func(entry string) bool { return strings.HasPrefix(entry, "../") })
	if base < 0 {
		return "", ""
	}
	return environment, among + " " + path.Join(c.path, c.kustomization.resources[base])
}

// doubtClashes is for deployments that the owners keep apart by having several clusters.
func doubtClashes(apps []*App) {
	named := slices.DeleteFunc(slices.Clone(apps), func(app *App) bool { return app.deployment == nil || app.deployment.Doubt != "" })
	clash := func(rival *App) string {
		return fmt.Sprintf("it clashes with %s, from %s, and both would land in one cluster: give each an environment with its own cluster",
			rival.Name, rival.deployment)
	}

	// One Argo CD or Flux cannot have two objects of one name, so these belong to two.
	byOwnersName := func(app *App) string { return app.Environment + " " + app.deployment.Kind + " " + app.deployment.Name }
	ownersPlace := func(app *App) string {
		environment, _ := environmentIn(path.Dir(app.deployment.File))
		if app.deployment.IsFlux() {
			return environment
		}
		return app.deployment.File
	}
	for _, group := range groups(named, byOwnersName) {
		doubtRivals(group, ownersPlace, clash)
	}

	byTarget := func(app *App) string {
		return strings.Join([]string{app.Spec.Source.RepoURL, app.Spec.Source.Path, app.Spec.Destination.Namespace, distinguishingOptions(app.Application)}, "\x00")
	}
	for _, group := range groups(named, byTarget) {
		doubtRivals(group, func(app *App) string { return app.Name }, clash)
	}
}

// doubtVariants is for neighbouring guesses that hold the same object, which their folders are named after.
func (s *scan) doubtVariants(apps []*App) {
	neighbours := func(app *App) string {
		d := app.candidate.folder
		if app.deployment != nil || d.parent == nil || d.chart != nil {
			return ""
		}
		key := d.parent.path
		if d.kustomization != nil {
			key += " " + d.kustomization.namespace + " " + d.kustomization.affixes
		}
		// Among the apps of a repository, only those whose names begin alike can be variants.
		if d.parent.parent == nil || slices.Contains(genericSegments, path.Base(d.parent.path)) {
			key += " " + word.FindString(path.Base(d.path))
		}
		return key
	}
	for _, group := range groups(apps, neighbours) {
		if len(group) <= maxVariants && slices.ContainsFunc(group, (*App).isOpenToDoubt) {
			s.doubtSharedObjects(group)
		}
	}
}

func (s *scan) doubtSharedObjects(group []*App) {
	holders := map[string][]*App{}
	for _, app := range group {
		for _, object := range s.namesakeObjects(app.candidate) {
			holders[object] = append(holders[object], app)
		}
	}
	for _, object := range slices.Sorted(maps.Keys(holders)) {
		if len(holders[object]) < 2 {
			continue
		}
		doubtRivals(holders[object], func(app *App) string { return app.Origin }, func(rival *App) string {
			return fmt.Sprintf("it and %s both hold the %s, and look like variants of one app", rival.Origin, object)
		})
	}
}

// namesakeObjects lists the objects whose names begin that of the folder, or of the folder above.
func (s *scan) namesakeObjects(c candidate) []string {
	var found []string
	for _, name := range s.renderedFiles(c) {
		s.comparedFiles++
		if s.comparedFiles > maxComparedFiles {
			break
		}
		content, _ := fs.ReadFile(s.FS, name) // The render reports a file that cannot be read.
		for object, err := range document.Each(name, content) {
			var header struct {
				Kind     string
				Metadata struct{ Name string }
			}
			if err != nil || json.Unmarshal(object, &header) != nil || header.Kind == "Namespace" || len(header.Metadata.Name) < 2 {
				continue
			}
			objectName := header.Metadata.Name
			isNamesake := func(dir string) bool {
				return path.Base(dir) == objectName || strings.HasPrefix(path.Base(dir), objectName+"-")
			}
			if isNamesake(c.path) || isNamesake(c.parent.path) {
				found = append(found, header.Kind+" "+objectName)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
