package guard

import (
	"fmt"
	"time"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	// MovedToUnmadeApp is the guard for a move to a child that its parent has not made.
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
