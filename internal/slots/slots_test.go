package slots

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSlowWorkStopsCountingUpToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(1, 1, time.Second)
		takeWithin := func(timeout time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			return s.Take(ctx)
		}

		require.NoError(t, takeWithin(time.Millisecond))
		releaseFirst := s.Hold()
		require.Error(t, takeWithin(time.Second/2), "the first is not slow yet")

		require.NoError(t, takeWithin(time.Second))
		releaseSecond := s.Hold()
		require.Error(t, takeWithin(time.Hour), "only one may be slow")

		releaseFirst()
		require.NoError(t, takeWithin(time.Millisecond))
		releaseSecond()
	})
}
