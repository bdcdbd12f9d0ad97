package notify

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // Argo CD's state keys name a condition by this hash.
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/vm"
)

// trigger is a list of conditions, each of which fires by itself. Its problem is set if it cannot be used.
type trigger struct {
	conditions []*condition
	problem    error
}

type condition struct {
	When    string   `json:"when"`
	OncePer string   `json:"oncePer"`
	Send    []string `json:"send"`

	// key is how the state annotation names the condition.
	key           string
	when, oncePer *vm.Program
}

func parseTrigger(key, text string) *trigger {
	var conditions []*condition
	if err := decode(key, text, &conditions); err != nil {
		return &trigger{problem: err}
	}
	return compileTrigger(conditions...)
}

func compileTrigger(conditions ...*condition) *trigger {
	for i := range conditions {
		c := cmp.Or(conditions[i], &condition{})
		conditions[i] = c
		sum := sha1.Sum([]byte(c.When)) //nolint:gosec // It only names the condition.
		c.key = fmt.Sprintf("[%d].%s", i, base64.RawURLEncoding.EncodeToString(sum[:]))

		var err error
		c.when, err = compileExpression(cmp.Or(c.When, "false"))
		if err == nil && c.OncePer != "" {
			c.oncePer, err = compileExpression(c.OncePer)
		}
		if err != nil {
			return &trigger{problem: err}
		}
	}
	return &trigger{conditions: conditions}
}

// verdict is one condition's answer for one object.
type verdict struct {
	holds   bool
	oncePer string
	// err is why it counts as false. That is common, as when an app has had no operation, and only notify test shows it.
	err error
}

func (c *condition) evaluate(variables map[string]any) verdict {
	result, err := runExpression(c.when, variables)
	if holds, _ := result.(bool); !holds {
		return verdict{err: err}
	}
	if c.oncePer == nil {
		return verdict{holds: true}
	}
	value, err := runExpression(c.oncePer, variables)
	if err != nil {
		return verdict{holds: true}
	}
	return verdict{holds: true, oncePer: fmt.Sprint(value)}
}

// readsClock is true of a condition that can come to hold with no change to the object.
func (c *condition) readsClock() bool {
	return strings.Contains(c.When, "Now()") || strings.Contains(c.When, "now()")
}
