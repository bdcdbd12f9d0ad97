package ui

import (
	"context"
	"net/http"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/internal/access"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// viewer is the person behind a request.
type viewer struct {
	// client has the person's rights, and no others.
	client *operate.Client
	// streams counts their open WebSockets, and requests their plain requests that are under way.
	streams, requests atomic.Int64

	// The rest is unset for the one person of flotilla ui, whose own watches show only what they may see.
	person   rest.ImpersonationConfig
	reviewer *access.Reviewer
	changes  *access.Changes
	ended    <-chan struct{}
}

func (v *viewer) isSignedIn() bool { return v.reviewer != nil }

// accessEpoch changes whenever the person's rights may have.
func (v *viewer) accessEpoch() uint64 {
	if !v.isSignedIn() {
		return 0
	}
	return v.changes.Epoch()
}

// sight says whether a person may see a row of the fleet.
type sight func(*row) bool

func (v *viewer) sightOf(ctx context.Context, current *snapshot) (sight, error) {
	if !v.isSignedIn() {
		return func(*row) bool { return true }, nil
	}
	grants, err := v.reviewer.Grants(ctx, current.scopes)
	if err != nil {
		return nil, err
	}
	byIndex := make([]access.Grant, len(current.scopes))
	for i, scope := range current.scopes {
		byIndex[i] = grants[scope]
	}
	return func(r *row) bool { return byIndex[r.scope].Covers(r.Name) }, nil
}

type sessionInfo struct {
	// User and Groups are what a binding must name. They are empty for flotilla ui.
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

func describeSession(_ *http.Request, v *viewer) (any, error) {
	return sessionInfo{User: v.person.UserName, Groups: v.person.Groups}, nil
}
