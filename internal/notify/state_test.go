package notify

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStateForgetsTheOldestButNeverWhatHolds(t *testing.T) {
	annotations := map[string]string{}
	for i := range 2 * maxStateKeys {
		s := readState(annotations)
		assert.Equal(t, i == 0, s.note("always", true, time.Unix(int64(i), 0)))
		assert.True(t, s.note(fmt.Sprint("commit-", i), true, time.Unix(int64(i), 0)))
		s.store(annotations)
	}
	kept := readState(annotations).sentAt
	assert.Len(t, kept, maxStateKeys)
	assert.Contains(t, kept, "always")
	assert.NotContains(t, kept, "commit-0")
}
