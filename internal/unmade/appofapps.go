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
	"github.com/flotilla-cd/flotilla/internal/source"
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
	// HasChildren is true if it is known to be an app-of-apps. Otherwise one of its files must look like an Application.
	HasChildren bool
}

// List has the folders that the app's files mention, and that no existing Application deploys.
func (b BrokenApp) List(ctx context.Context, sources source.Provider, existing func() []*v1alpha1.Application) List {
	mentioned, mentionsApps := b.readMentions(ctx, sources)
	if !b.HasChildren && !mentionsApps {
		return List{}
	}

	// A mention says nothing certain about a cluster, so an app in any cluster counts.
	for _, app := range existing() {
		for _, folder := range foldersOf(app, b.Request.Settings) {
			folder.Cluster = ""
			mentioned.Delete(folder)
		}
	}
	return newList(v1alpha1.KindApplication, b.App, mentioned.UnsortedList(), b.Request.Settings)
}

func (b BrokenApp) readMentions(ctx context.Context, sources source.Provider) (mentioned sets.Set[Folder], mentionsApps bool) {
	mentioned = sets.New[Folder]()
	var reader fileReader
	for i, ref := range b.Request.Refs() {
		dir, hasFolder := folderOf(b.Request.Sources[i])
		if !hasFolder {
			continue
		}
		snapshot, err := sources.Snapshot(ctx, ref)
		if err != nil {
			continue
		}
		noteMentions := func(_, text string) {
			mentioned.Insert(foldersMentionedIn(text, ref.URL)...)
			mentionsApps = mentionsApps || slices.Contains(kindsIn(text), v1alpha1.KindApplication)
		}
		err = reader.read(snapshot, dir, func(string) bool { return false }, noteMentions)
		if err != nil {
			// The files that were not read may mention any folder.
			mentioned.Insert(Folder{Repository: repositoryDigest(ref.URL), Path: "."})
		}
	}
	return mentioned, mentionsApps
}

// foldersMentionedIn pairs each path with the file's own repository too, since the typo may be in the repoURL.
func foldersMentionedIn(text, ownURL string) []Folder {
	var folders []Folder
	for _, document := range documentSeparator.Split(text, -1) {
		repositories := sets.New(repositoryDigest(ownURL))
		for _, match := range repoURLField.FindAllStringSubmatch(document, -1) {
			repositories.Insert(repositoryDigest(match[1]))
		}
		// This keeps a file with many of both from giving every pair.
		if len(repositories) > maxRepositoriesPerDocument {
			repositories = sets.New("")
		}
		for _, match := range pathField.FindAllStringSubmatch(document, -1) {
			dir := path.Clean(match[1])
			isPattern := strings.ContainsAny(dir, "*?[{$")
			if isPattern || !fs.ValidPath(dir) {
				continue
			}
			for repository := range repositories {
				folders = append(folders, Folder{Repository: repository, Path: dir})
			}
		}
	}
	return folders
}
