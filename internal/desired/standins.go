package desired

import (
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// A row that fails gives no child, so nobody can tell its name or its destination. An object may still have moved
// into the folder that the row came from. A stand-in is an Application that has only that folder as its source.

// maxAppFolders tells one app's folder, which may have an overlay for each cluster, from one like apps/ that has everyone's.
const maxAppFolders = 20

// repositoryFolder has a path that starts with a slash.
type repositoryFolder struct{ repository, path string }

func folderOf(spec v1alpha1.ApplicationSource) repositoryFolder {
	return repositoryFolder{repository: settings.RepositoryName(spec.RepoURL), path: path.Join("/", spec.Path)}
}

// withParents lists a folder and all above it, without the top.
func (f repositoryFolder) withParents() (folders []repositoryFolder) {
	for ; f.path != "/"; f.path = path.Dir(f.path) {
		folders = append(folders, f)
	}
	return folders
}

// standIns are for the rows that fail and have never had a child. One that had a child still has it, and its render declares what is in the folder.
func (c *Children) standIns(existing children.Existing) (standIns []*v1alpha1.Application) {
	if len(c.failedSources) == 0 {
		return nil
	}
	generated := slices.Concat(c.Applications, c.Rejected)
	leftOver := countLeftOver(existing, generated)
	appFolders := countAppFolders(slices.AppendSeq(generated, maps.Values(existing)))

	failures := map[repositoryFolder]int{}
	for _, spec := range c.failedSources {
		folder := folderOf(spec)
		failures[folder]++
		// Each left-over child accounts for one failure. One stand-in serves all the failures beyond those.
		isFirstWithNoChild := failures[folder] == leftOver[folder]+1
		hasFewApps := folder.path != "/" && appFolders[folder] <= maxAppFolders
		if isFirstWithNoChild && hasFewApps {
			standIns = append(standIns, &v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{Source: &spec}})
		}
	}
	return standIns
}

// countLeftOver says, for each folder, how many of its children exist and are no longer generated.
// A child that reads a subfolder counts only if others there are still generated, as when each has a file of its own.
// Otherwise one file lists them all, and the commit that broke it may have added a subfolder that no child renders.
func countLeftOver(existing children.Existing, generated []*v1alpha1.Application) map[repositoryFolder]int {
	names := sets.New[types.NamespacedName]()
	for _, app := range generated {
		names.Insert(children.NameOf(app))
	}
	stillGenerated := countAppFolders(generated)

	counts := map[repositoryFolder]int{}
	for name, child := range existing {
		if names.Has(name) {
			continue
		}
		within := sets.New[repositoryFolder]()
		for _, spec := range child.Spec.AllSources() {
			own := folderOf(spec)
			for _, around := range own.withParents() {
				if around == own || stillGenerated[around] > 0 {
					within.Insert(around)
				}
			}
		}
		for folder := range within {
			counts[folder]++
		}
	}
	return counts
}

// countAppFolders says, for each folder, how many different folders in or below it some apps read.
func countAppFolders(apps []*v1alpha1.Application) map[repositoryFolder]int {
	read := sets.New[repositoryFolder]()
	for _, app := range apps {
		for _, spec := range app.Spec.AllSources() {
			read.Insert(folderOf(spec))
		}
	}
	counts := map[repositoryFolder]int{}
	for folder := range read {
		for _, around := range folder.withParents() {
			counts[around]++
		}
	}
	return counts
}
