package guard

import (
	"fmt"
	"time"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	// MovedToUnmadeApp is the guard for a move to a child that its parent could not make.
	MovedToUnmadeApp = "MovedToUnmadeApp"
	// RecheckUnmade is how often such a hold is judged again, since a commit to that child's folder wakes no app.
	RecheckUnmade = 15 * time.Second
)

// UnmadeLead is a place that an object may have moved to.
type UnmadeLead struct {
	Parent string
	// Path is a file that seems to declare the object, or else the folder that Err kept from being searched.
	Path string
	Err  error
}

// UnmadeFinder looks for an object in the folders of the children that parents could not make.
type UnmadeFinder func(resource.Key) (UnmadeLead, bool)

func movedToUnmadeApp(c *objectCase) string {
	lead, found := c.answers.findUnmade(c.Key)
	if !found {
		return ""
	}
	if lead.Err != nil {
		return fmt.Sprintf("it may have moved to an Application that %s could not make, and the search of the folder %q failed (%v): "+
			"mend what that parent's status reports", lead.Parent, lead.Path, lead.Err)
	}
	return fmt.Sprintf("it seems to have moved to %s, for an Application that %s could not make: "+
		"mend what that parent's status reports, or remove the object from that file", lead.Path, lead.Parent)
}
