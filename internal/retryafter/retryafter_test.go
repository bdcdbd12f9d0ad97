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
