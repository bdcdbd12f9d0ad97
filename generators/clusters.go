package generators

import (
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/render"
)

// Cluster is what a set may know of a cluster.
type Cluster struct {
	Name, Server, Project string
	Labels, Annotations   map[string]string
	// BuiltIn is set for the local cluster while no Secret describes it.
	BuiltIn bool
}

func (r *run) clusters(g *v1alpha1.ClusterGenerator) ([]Row, error) {
	selector, err := metav1.LabelSelectorAsSelector(&g.Selector)
	if err != nil {
		return nil, fmt.Errorf("correct the selector: %w", err)
	}

	var rows []Row
	seen := map[string]bool{}
	for _, cluster := range r.Clusters(selector) {
		if cluster.Name != "" && seen[cluster.Name] {
			continue
		}
		seen[cluster.Name] = true
		rows = append(rows, Row{Params: r.shaped(cluster.params()), Origin: fmt.Sprintf("cluster %q", cluster.Name)})
	}

	wanted := len(rows)
	rows = r.withValues(rows, g.Values)
	if !g.FlatList {
		return rows, nil
	}

	if len(rows) < wanted {
		return nil, fmt.Errorf("flatList would lack %d clusters whose values failed", wanted-len(rows))
	}
	list := make([]any, len(rows))
	for i, row := range rows {
		list[i] = row.Params
	}
	return []Row{{Params: render.Row{"clusters": list}, Origin: "the list of clusters"}}, nil
}

func (c *Cluster) params() render.Row {
	params := render.Row{"name": c.Name, "nameNormalized": render.Normalize(c.Name), "server": c.Server, "project": c.Project}
	if c.BuiltIn {
		return params
	}

	metadata := map[string]any{}
	if len(c.Labels) > 0 {
		metadata["labels"] = maps.Clone(c.Labels)
	}
	if len(c.Annotations) > 0 {
		metadata["annotations"] = maps.Clone(c.Annotations)
	}
	params["metadata"] = metadata
	return params
}
