package appqueue

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
)

func TestTeamsTakeTurns(t *testing.T) {
	order := newTurns(func(name types.NamespacedName) string { return name.Name[:1] })
	for _, name := range []string{"a1", "a2", "a3", "b1", "c1", "b2"} {
		order.Push(types.NamespacedName{Name: name})
	}
	var popped []string
	for order.Len() > 0 {
		popped = append(popped, order.Pop().Name)
	}
	assert.Equal(t, []string{"a1", "b1", "c1", "a2", "b2", "a3"}, popped)
}
