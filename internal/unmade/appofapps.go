package unmade

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

const maxRepositoriesPerDocument = 8

var (
	pathField    = fieldPattern("path", `([^\s"',}]+)`)
	repoURLField = fieldPattern("repoURL", `([^\s"',}]+)`)
)

// BrokenApp is an app that fails to render, and may be an app-of-apps.
type BrokenApp struct {
	App     *v1alpha1.Application
	Request manifests.Request
	// Deployed has the objects that it deployed before it broke.
	Deployed []resource.Key
}

// mention is what one document names. Its text does not say for sure which path is in which repository.
type mention struct {
	repositories sets.Set[string]
	paths        []string
	// ownRepository is that of the file. It counts too, since the typo may be in the repoURL.
	ownRepository string
	// isUnread is true if it stands for files that were not read. No existing app can speak for those.
	isUnread bool
}

// List has the folders that the app's files mention, and that no existing Application deploys.
// The list has no Parent if the app is no app-of-apps. isComplete is false if one of its sources did not answer.
func (b BrokenApp) List(ctx context.Context, sources source.Provider, existing func() []*v1alpha1.Application) (list List, isComplete bool) {
	hasChildren := resource.AnyMakesApps(b.Deployed)
	if !hasChildren && len(b.Deployed) > 0 {
		return List{}, true
	}
	// Of an app that has deployed nothing yet, only the files can tell.
	mentions, mentionsApps, isComplete := b.readMentions(ctx, sources)
	if !hasChildren && !mentionsApps {
		return List{}, isComplete
	}

	// A mention says nothing certain about a cluster, so an app in any cluster counts.
	deployed := deployedPaths{}
	for _, app := range existing() {
		if !b.trusts(app) {
			continue
		}
		for _, folder := range foldersOf(app, b.Request.Settings) {
			deployed.add(folder)
		}
	}
	var folders []Folder
	for _, each := range mentions {
		folders = append(folders, each.foldersOtherThan(deployed)...)
	}
	return newList(v1alpha1.KindApplication, b.App, folders, b.Request.Settings), isComplete
}

// trusts is false for another tenant's app, which can name any folder, and would otherwise end the holds for it.
func (b BrokenApp) trusts(app *v1alpha1.Application) bool {
	tenant := tenancy.TenantOf(app, b.Request.Settings)
	if tenant == "" || tenant == tenancy.TenantOf(b.App, b.Request.Settings) {
		return true
	}
	return slices.Contains(b.Deployed, resource.NewKey(resource.Application, app.Namespace, app.Name))
}

// deployedPaths holds, for each path, the repositories from which some app deploys it.
type deployedPaths map[string]sets.Set[string]

func (d deployedPaths) add(folder Folder) {
	if d[folder.Path] == nil {
		d[folder.Path] = sets.New[string]()
	}
	d[folder.Path].Insert(folder.Repository)
}

func (m mention) foldersOtherThan(deployed deployedPaths) []Folder {
	candidates := m.repositories.Clone().Insert(m.ownRepository)
	// This keeps a file with many of both from giving every pair.
	if len(candidates) > maxRepositoriesPerDocument {
		candidates = sets.New("")
	}
	var folders []Folder
	for _, dir := range m.paths {
		deployedFrom := deployed[dir]
		if m.isUnread {
			deployedFrom = nil
		}
		childExists := deployedFrom.Intersection(m.repositories).Len() > 0
		if childExists {
			continue
		}
		for repository := range candidates.Difference(deployedFrom) {
			folders = append(folders, Folder{Repository: repository, Path: dir})
		}
	}
	return folders
}

func (b BrokenApp) readMentions(ctx context.Context, sources source.Provider) (mentions []mention, mentionsApps, isComplete bool) {
	isComplete = true
	var reader fileReader
	for i, ref := range b.Request.Refs() {
		dir, hasFolder := folderOf(b.Request.Sources[i])
		if !hasFolder {
			continue
		}
		snapshot, err := sources.Snapshot(ctx, ref)
		if source.IsUnknownRevision(err) {
			continue
		}
		if err != nil {
			isComplete = false
			continue
		}
		noteMentions := func(_, text string) {
			mentions = append(mentions, mentionsIn(text, ref.URL)...)
			mentionsApps = mentionsApps || slices.ContainsFunc(kindsIn(text), makesApps)
		}
		err = reader.read(snapshot, dir, func(string, bool) bool { return false }, noteMentions)
		if err != nil {
			// The files that were not read may mention any folder.
			unread := mention{ownRepository: repositoryDigest(ref.URL), paths: []string{"."}, isUnread: true}
			mentions = append(mentions, unread)
		}
	}
	return mentions, mentionsApps, isComplete
}

// makesApps goes by the kind alone, since the text does not say for sure which group it is in.
func makesApps(kind string) bool {
	return kind == resource.Application.Kind || kind == resource.Set.Kind || kind == resource.AppsSource.Kind
}

func mentionsIn(text, ownURL string) []mention {
	var mentions []mention
	for _, document := range documentSeparator.Split(text, -1) {
		found := mention{ownRepository: repositoryDigest(ownURL), repositories: sets.New[string]()}
		for _, match := range repoURLField.FindAllStringSubmatch(document, -1) {
			isTemplated := strings.ContainsAny(match[1], "{$")
			if !isTemplated {
				found.repositories.Insert(repositoryDigest(match[1]))
			}
		}
		for _, match := range pathField.FindAllStringSubmatch(document, -1) {
			dir := path.Clean(match[1])
			isPattern := strings.ContainsAny(dir, "*?[{$")
			if !isPattern && fs.ValidPath(dir) {
				found.paths = append(found.paths, dir)
			}
		}
		mentions = append(mentions, found)
	}
	return mentions
}
