package ui

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/internal/operate"
)

// updateInterval lets a rollout's many changes share one update.
const updateInterval = 300 * time.Millisecond

// update is one line of the stream.
type update struct {
	// Put has the nodes that are new or changed, and Gone the IDs of those that were deleted.
	Put  []operate.Node `json:"put,omitempty"`
	Gone []string       `json:"gone,omitempty"`
}

// stream sends every node, and then those that change, as lines of JSON.
func (s *server) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	sent := s.hierarchy.Nodes()
	if err := send(w, update{Put: sent}); err != nil {
		return
	}

	for {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(updateInterval):
		}
		nodes := s.hierarchy.Nodes()
		if slices.Equal(nodes, sent) {
			continue
		}
		if err := send(w, updateBetween(sent, nodes)); err != nil {
			return
		}
		sent = nodes
	}
}

func send(w http.ResponseWriter, line update) error {
	if err := json.NewEncoder(w).Encode(line); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

func updateBetween(before, after []operate.Node) update {
	unmatched := make(map[string]*operate.Node, len(before))
	for i := range before {
		unmatched[before[i].ID] = &before[i]
	}
	var changes update
	for _, node := range after {
		old := unmatched[node.ID]
		if old == nil || *old != node {
			changes.Put = append(changes.Put, node)
		}
		delete(unmatched, node.ID)
	}
	changes.Gone = slices.Collect(maps.Keys(unmatched))
	return changes
}
