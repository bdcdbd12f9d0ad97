package retryafter_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/retryafter"
)

func TestOf(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "30": 30 * time.Second, "999999": time.Hour,
		"Wed, 21 Oct 2015 07:28:00 GMT": 0,
		"Fri, 31 Dec 2999 07:28:00 GMT": time.Hour,
	} {
		assert.Equal(t, want, retryafter.Of(http.Header{"Retry-After": {text}}), text)
	}
}

func TestOfARateLimit(t *testing.T) {
	for _, c := range []struct {
		remaining, reset string
		want             time.Duration
	}{{"0", "32503680000", time.Hour}, {"0", "1445412480", 0}, {"0", "30", 30 * time.Second}, {"0", "", 0}, {"1", "30", 0}} {
		for _, prefix := range []string{"", "X-"} {
			header := http.Header{}
			header.Set(prefix+"RateLimit-Remaining", c.remaining)
			header.Set(prefix+"RateLimit-Reset", c.reset)
			assert.Equal(t, c.want, retryafter.Of(header), c)
		}
	}
}
