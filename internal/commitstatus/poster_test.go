package commitstatus

import (
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStatusThatTheHostFailsOnHoldsUpNoOther(t *testing.T) {
	p := NewPoster(t.Context(), nil)
	// The test stands in for the line's goroutine.
	l := &line{ref: lineOf(mainBranch), isRunning: true}
	p.lines[l.ref] = l
	reporter := Reporter{UID: "shop", Log: slog.New(slog.DiscardHandler), Wake: func() {}}
	p.Post(reporter, []Report{
		{Key: Key{Commit: "gone"}, Status: deploying, Ref: mainBranch},
		{Key: Key{Commit: "good"}, Status: deploying, Ref: mainBranch},
	})

	var pauses []time.Duration
	for _, want := range []string{"gone", "good"} {
		next, tried, _ := p.take(l)
		assert.Equal(t, want, tried.commit)
		before := time.Now()
		p.settle(l, next, tried.Status, &refusal{code: http.StatusInternalServerError})
		pauses = append(pauses, l.notBefore.Sub(before))
		l.notBefore = time.Time{}
		next.notBefore = time.Time{}
	}
	assert.GreaterOrEqual(t, pauses[1], 2*firstBackoff, "a host that fails on all is asked ever more slowly")
}
