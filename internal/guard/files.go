package guard

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// These guards go by the text of files, because the app that an object may have moved to has no render.
const (
	movedToBrokenAppGuard = "MovedToBrokenApp"
	movedToUnmadeAppGuard = "MovedToUnmadeApp"
)

// RecheckFiles is how often their holds are judged again, since a commit to those files does not wake the app that holds.
const RecheckFiles = 15 * time.Second

// RestsOnFiles is true of a hold that must be judged again after RecheckFiles.
func (v Verdict) RestsOnFiles() bool {
	return v.Guard == movedToBrokenAppGuard || v.Guard == movedToUnmadeAppGuard
}

// BrokenLead is a file of a broken app that spells out an object.
type BrokenLead struct {
	App types.NamespacedName
	// Path is that file, or else the folder that Err kept from being searched.
	Path string
	Err  error
}

// BrokenFinder looks for an object in the folders of the broken apps. It passes over the ignored apps.
type BrokenFinder func(key resource.Key, ignored sets.Set[types.UID]) (BrokenLead, bool)

// movedToBrokenApp holds whichever commit put the object there, as when it was copied first and removed later.
func movedToBrokenApp(c *objectCase) string {
	lead, found := c.answers.findInBroken(c.Key, nil)
	if found && c.ignoresLeavingApps() {
		lead, found = c.answers.findInBroken(c.Key, c.ignoredApps())
	}
	if !found {
		return ""
	}
	if lead.Err != nil {
		return fmt.Sprintf("it may have moved to Application %s, which is broken or refused, and the search of the folder %q failed (%v): "+
			"wait for the repository to answer, or remove that app", lead.App, lead.Path, lead.Err)
	}
	return fmt.Sprintf("it seems to have moved to %s, of Application %s, which is broken or refused: "+
		"mend that app, or remove the object from that file", lead.Path, lead.App)
}

// UnmadeLead is a place that an object may have moved to.
type UnmadeLead struct {
	Parent string
	// Path is a file that seems to declare the object, or else the folder that Err kept from being searched.
	Path string
	Err  error
}

// UnmadeFinder looks for an object in the folders of the children that parents have not made.
type UnmadeFinder func(resource.Key) (UnmadeLead, bool)

func movedToUnmadeApp(c *objectCase) string {
	lead, found := c.answers.findUnmade(c.Key)
	if !found {
		return ""
	}
	if lead.Err != nil {
		return fmt.Sprintf("it may have moved to an Application that %s has not made, and the search of the folder %q failed (%v): "+
			"see that parent's status, and mend or sync it", lead.Parent, lead.Path, lead.Err)
	}
	return fmt.Sprintf("it seems to have moved to %s, for an Application that %s has not made: "+
		"see that parent's status, and mend or sync it, or remove the object from that file", lead.Path, lead.Parent)
}
