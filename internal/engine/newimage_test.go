package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func TestWhichChangeNeedsNoDryRun(t *testing.T) {
	web := func(image string, traits ...trait) *item {
		i := object(unknown, "Deployment", "web", traits...)
		i.Desired.Images = []string{"proxy:1", image}
		return i
	}
	autoscaled := func(i *item) {
		i.protected = i.protected.With("/spec/replicas")
		i.ignored = i.protected
	}
	ignored := func(i *item) { i.ignored = i.ignored.With("/spec/template") }
	random := func(i *item) { i.Desired.Random = []string{"/spec/template"} }
	editedByHand := func(i *item) { i.Live.LostFields = true }

	for name, c := range map[string]struct {
		items []*item
		want  bool
	}{
		"a new image":                      {[]*item{web("web:2"), object(same, "Service", "web")}, true},
		"a new image, under an autoscaler": {[]*item{web("web:2", autoscaled)}, true},
		"not another field":                {[]*item{web("web:1")}, false},
		"not with another change":          {[]*item{web("web:2"), object(unknown, "Service", "web")}, false},
		"not with a new object":            {[]*item{web("web:2"), object(missing, "Service", "web")}, false},
		"not with a prune":                 {[]*item{web("web:2"), object(extra, "Service", "web")}, false},
		"not with a hook":                  {[]*item{web("web:2"), hook("migrate", v1alpha1.PhasePreSync)}, false},
		"not beside a replaced object":     {[]*item{web("web:2"), object(same, "Job", "migrate", withOption(resource.Replace))}, false},
		"not if it is forced":              {[]*item{web("web:2", withOption(resource.Force))}, false},
		"not under ignoreDifferences":      {[]*item{web("web:2", ignored)}, false},
		"not with a chart's random values": {[]*item{web("web:2", random)}, false},
		"not after an edit by hand":        {[]*item{web("web:2", editedByHand)}, false},
	} {
		app := &v1alpha1.Application{}
		app.Status.Summary.Images = []string{"proxy:1", "web:1"}
		assert.Equal(t, c.want, comparisonOf(c.items...).loneNewImage(app) != nil, name)
	}
}
