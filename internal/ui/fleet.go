package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/access"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// updateInterval lets a rollout's many changes share one update.
const updateInterval = 200 * time.Millisecond

// row is a node, encoded once for all pages. It never changes, so two rows are the same if their pointers are.
type row struct {
	operate.Node
	encoded []byte
	// scope is an index into the scopes of every snapshot that has the row.
	scope int
}

// snapshot is the whole fleet at one moment. All pages share it.
type snapshot struct {
	// rows is ordered by name, and then by ID.
	rows   []*row
	byID   map[string]*row
	scopes []access.Scope
	// loading is true until the first list has been read.
	loading bool
	outage  outage
}

// outage says why the rows cannot be believed, and since when. It is zero while they can.
type outage struct {
	cause string
	since time.Time
}

// next keeps the start of an outage that goes on, whatever its cause is now.
func (o outage) next(cause error, now time.Time) outage {
	if cause == nil {
		return outage{}
	}
	return outage{cause: cause.Error(), since: cmp.Or(o.since, now)}
}

func (s *snapshot) app(name types.NamespacedName) *row {
	return s.byID[operate.NodeID(v1alpha1.KindApplication, name.Namespace, name.Name)]
}

// fleet turns one set of watches into snapshots.
type fleet struct {
	current atomic.Pointer[snapshot]
}

func watchFleet(ctx context.Context, hierarchy *operate.Hierarchy, controller *controllerPulse) *fleet {
	f := &fleet{}
	f.current.Store(&snapshot{loading: true})
	go func() {
		var previous []operate.Node
		for pause(ctx, updateInterval) {
			cause := cmp.Or(hierarchy.Outage(), controller.outage())
			if errors.Is(cause, operate.ErrLoading) {
				continue
			}
			nodes := hierarchy.Nodes()
			// The hierarchy returns the very same list until something changes.
			isSame := len(nodes) == len(previous) && (len(nodes) == 0 || &nodes[0] == &previous[0])
			last := f.current.Load()
			outage := last.outage.next(cause, time.Now())
			if !isSame || last.loading || last.outage != outage {
				f.current.Store(last.next(nodes, outage))
			}
			previous = nodes
		}
	}()
	return f
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// next keeps the rows that have not changed. Scopes are only ever added, so that those rows' indexes hold.
func (s *snapshot) next(nodes []operate.Node, outage outage) *snapshot {
	next := &snapshot{rows: make([]*row, len(nodes)), byID: make(map[string]*row, len(nodes)), scopes: slices.Clip(s.scopes), outage: outage}
	scopeIndexes := make(map[access.Scope]int, len(s.scopes))
	for i, scope := range s.scopes {
		scopeIndexes[scope] = i
	}
	for i, node := range nodes {
		r := s.byID[node.ID]
		if r == nil || r.Node != node {
			scope := access.Scope{Resource: operate.ResourceOf(node.Kind), Namespace: node.Namespace}
			if _, isKnown := scopeIndexes[scope]; !isKnown {
				scopeIndexes[scope] = len(next.scopes)
				next.scopes = append(next.scopes, scope)
			}
			r = &row{Node: node, encoded: encodeNode(node), scope: scopeIndexes[scope]}
		}
		next.rows[i] = r
		next.byID[node.ID] = r
	}
	return next
}

func encodeNode(node operate.Node) []byte {
	encoded, _ := json.Marshal(node) // It has only strings and flags.
	return encoded
}
