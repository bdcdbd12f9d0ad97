package manifests

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/plugin"
)

// hangsInGenerate answers only discoveries.
type hangsInGenerate struct{ hanging *sync.WaitGroup }

func (h hangsInGenerate) Run(ctx context.Context, call plugin.Call, _ plugin.Files) ([]byte, error) {
	if call.Step == plugin.Generate {
		h.hanging.Done()
		<-ctx.Done()
	}
	return nil, ctx.Err()
}

func TestAPluginThatHangsStillDisownsOtherApps(t *testing.T) {
	var hanging sync.WaitGroup
	stuck := plugin.Plugin{Description: plugin.Description{Name: "stuck"}, Runner: hangsInGenerate{&hanging}}
	calls := newAttempts()
	for range callsAtOnce + maxSlowCalls {
		hanging.Add(1)
		go calls.call(t.Context(), &pluginCall{plugin: stuck, Call: plugin.Call{Step: plugin.Generate}})
	}
	hanging.Wait()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	assert.NoError(t, calls.call(ctx, &pluginCall{plugin: stuck, Call: plugin.Call{Step: plugin.Discover}}).err)
}
