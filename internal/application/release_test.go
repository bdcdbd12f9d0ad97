package application

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/manifests"
)

func TestWhichAppsGiveUpTheirRendersOnceTheyAreTheLeastRecent(t *testing.T) {
	other := engine.Rendered{Result: &manifests.Result{}}
	cases := map[string]struct {
		prepare func(*record)
		rests   bool
	}{
		"one whose memo is of that render": {func(*record) {}, true},
		"not one that has rendered since":  {func(r *record) { r.spec = other }, false},
		"not a follower":                   {func(r *record) { r.newest = r.spec }, false},
		"not one that is syncing":          {func(r *record) { r.operation = other }, false},
		"not one that is being reconciled": {func(r *record) { r.mu.Lock() }, false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := &manifests.Result{}
			oldest := &record{memory: memory{spec: engine.Rendered{Result: result}, inMemo: result}}
			oldest.rest.store(awake)
			var recent recentRenders
			recent.use(oldest)
			c.prepare(oldest)
			for range keptRenders - 1 {
				recent.use(&record{})
			}
			assert.NotNil(t, oldest.spec.Result)

			recent.use(&record{})

			assert.Equal(t, c.rests, oldest.spec.Result == nil)
			assert.Equal(t, c.rests, oldest.rest.load() == resting)
		})
	}
}
