package parallel

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOutputsKeepTheOrderOfTheInputs(t *testing.T) {
	for _, workers := range []int{1, 2, 10} {
		assert.Equal(t, []string{"A", "B", "C"}, Map(workers, []string{"a", "b", "c"}, strings.ToUpper))
		assert.Empty(t, Map(workers, nil, strings.ToUpper))
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() { assert.Contains(t, recover(), "the cause") }()
	Each(2, []string{"the cause"}, func(cause string) { panic(cause) })
}
