package live

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
)

func TestTheWaitForAFirstStatusEnds(t *testing.T) {
	const none = v1alpha1.HealthStatusCode("")
	for name, c := range map[string]struct {
		reportsStatus bool
		age           time.Duration
		// laterStatus is the phase that is written just before the time is up.
		laterStatus       string
		atFirst, atTheEnd v1alpha1.HealthStatusCode
	}{
		"a new object":                     {reportsStatus: true, atFirst: v1alpha1.HealthProgressing, atTheEnd: none},
		"one from a clock that is ahead":   {reportsStatus: true, age: -time.Hour, atFirst: v1alpha1.HealthProgressing, atTheEnd: none},
		"an old one":                       {reportsStatus: true, age: time.Hour, atFirst: none, atTheEnd: none},
		"one of a kind that has no status": {atFirst: none, atTheEnd: none},
		"one that reports in time": {
			reportsStatus: true, laterStatus: "Failed", atFirst: v1alpha1.HealthProgressing, atTheEnd: v1alpha1.HealthDegraded,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newOfflineCluster(t)
				s := &shard{cluster: cluster, kind: &kindCache{reportsStatus: c.reportsStatus}, objects: map[types.NamespacedName]*Object{}}
				whole := parse(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}}")
				whole.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-c.age)))
				store := func() {
					object := cluster.reduce(whole)
					cluster.mu.Lock()
					defer cluster.mu.Unlock()
					s.put(object.Key, object, nil)
				}
				held := func() v1alpha1.HealthStatusCode {
					cluster.mu.Lock()
					defer cluster.mu.Unlock()
					return s.objects[types.NamespacedName{Name: "one"}].Health.Status
				}

				store()
				time.Sleep(health.FirstStatusTimeout - time.Second)
				assert.Equal(t, c.atFirst, held())

				if c.laterStatus != "" {
					whole.Object["status"] = map[string]any{"phase": c.laterStatus}
					store()
				}
				time.Sleep(2 * time.Second)
				assert.Equal(t, c.atTheEnd, held())
			})
		})
	}
}
