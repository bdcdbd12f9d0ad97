package generators

import (
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/render"
)

// Decision is one entry in the status of a resource that chooses clusters.
type Decision struct {
	Cluster string
	// Fields are all that the entry has, as text.
	Fields map[string]string
}

func (r *run) clusterDecisions(g *v1alpha1.ClusterDecisionGenerator) ([]Row, error) {
	decisions, err := r.Services.Decisions(g)
	if err != nil {
		return nil, err
	}
	servers := map[string]string{}
	for _, cluster := range r.Clusters(labels.Everything()) {
		if _, taken := servers[cluster.Name]; !taken {
			servers[cluster.Name] = cluster.Server
		}
	}

	var rows []Row
	for _, decision := range decisions {
		server, isKnown := servers[decision.Cluster]
		if !isKnown {
			r.warn("clusterDecisionResource leaves out the cluster %q, which is not registered or not permitted", decision.Cluster)
			continue
		}
		params := render.Row{"name": decision.Cluster, "server": server}
		for key, text := range decision.Fields {
			params[key] = text
		}
		// Unlike those of other generators, these values are not rendered.
		if len(g.Values) > 0 {
			params["values"] = maps.Clone(g.Values)
		}
		rows = append(rows, Row{Params: r.shaped(params), Origin: fmt.Sprintf("the decision for cluster %q", decision.Cluster)})
	}
	return rows, nil
}
