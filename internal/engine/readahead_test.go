package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func TestWhichSyncMayGoAheadOfTheLists(t *testing.T) {
	edit := object(differs, "ConfigMap", "web")
	binding := object(differs, "RoleBinding", "web")
	binding.Group = "rbac.authorization.k8s.io"
	for name, c := range map[string]struct {
		items []*item
		want  bool
	}{
		"an edit":                        {[]*item{edit, object(same, "Service", "web")}, true},
		"not one with nothing to do":     {[]*item{object(same, "Service", "web")}, false},
		"not one with a prune":           {[]*item{edit, object(extra, "Service", "web")}, false},
		"not one that forces an object":  {[]*item{edit, object(differs, "Job", "web", withOption(resource.Force))}, false},
		"not one that replaces another":  {[]*item{edit, object(same, "Job", "web", withOption(resource.Replace))}, false},
		"not one that changes a binding": {[]*item{edit, binding}, false},
	} {
		assert.Equal(t, c.want, comparisonOf(c.items...).HasOnlyEdits(&v1alpha1.Application{}), name)
	}
}
