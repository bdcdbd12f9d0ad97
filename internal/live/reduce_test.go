package live

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(text), &object.Object))
	return object
}

// newOfflineCluster has no connection, and so can only reduce and store.
func newOfflineCluster(t *testing.T) *cluster {
	return &cluster{
		ctx:     t.Context(),
		health:  health.NewChecker(nil, nil),
		profile: profile{Tracking: settings.New("argocd", nil, nil).Config.Tracking},
	}
}

func TestReduce(t *testing.T) {
	for name, c := range map[string]struct {
		object string
		read   func(*Object) any
		want   any
	}{
		"an autoscaler's target": {
			`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a, namespace: shop},
			  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`,
			func(o *Object) any { return *o.scaleTarget() },
			resource.Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"},
		},
		"a set's children": {
			`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, status: {resourcesCount: 7}}`,
			func(o *Object) any { return o.Children }, 7,
		},
		"the last editor is neither Flotilla nor a writer of status": {
			`{apiVersion: v1, kind: Service, metadata: {managedFields: [
			  {manager: kubectl, operation: Update, time: "2026-01-01T00:00:00Z"},
			  {manager: argocd-controller, operation: Apply, time: "2026-01-02T00:00:00Z"},
			  {manager: balancer, operation: Update, subresource: status, time: "2026-01-03T00:00:00Z"}]}}`,
			func(o *Object) any { return o.LastEditor }, "kubectl",
		},
	} {
		assert.Equal(t, c.want, c.read(newOfflineCluster(t).reduce(parse(t, c.object))), name)
	}
}

func TestAPanicFailsOneObject(t *testing.T) {
	c := newOfflineCluster(t)
	// Without a checker, assessing the object's health panics.
	c.health = nil

	object := c.reduce(parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: one, namespace: shop,
	  annotations: {argocd.argoproj.io/tracking-id: "a:/ConfigMap:shop/one"}}}`))

	assert.Equal(t, "a", object.Marker.Owner())
	assert.True(t, object.BadScript)
	assert.Equal(t, v1alpha1.HealthUnknown, object.Health.Status)
	assert.Contains(t, object.Health.Message, "internal error")
}

func TestAListKeepsOnlyTheWritesThatFollowedIt(t *testing.T) {
	c := newOfflineCluster(t)
	s := &shard{cluster: c, objects: map[types.NamespacedName]*Object{}}
	write := func(name, version string) {
		s.wrote(&Object{Key: resource.Key{Kind: "ConfigMap", Name: name}, ResourceVersion: version}, nil)
	}

	write("before-a-restore", "900")
	s.beginList()
	write("deleted-before-the-list", "9")
	write("after-the-list", "11")
	s.endList("10")

	assert.Len(t, s.objects, 1)
	assert.Contains(t, s.objects, types.NamespacedName{Name: "after-the-list"})
}
