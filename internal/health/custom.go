package health

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// custom is a custom resource, with the parts of its status that most operators share already decoded.
type custom struct {
	fields
	status     fields
	generation int64
	// observedGeneration is zero if the controller reports none.
	observedGeneration int64
	conditions         conditions
	phase              string
	message            string
	// malformed names a field of the status that has the wrong type, if there is one.
	malformed string
}

// condition is one entry of a list of conditions. The zero value stands for one that is absent.
type condition struct {
	Type, Status, Reason, Message, Severity string
	// ObservedGeneration is zero if the controller reports none.
	ObservedGeneration int64
}

type conditions []condition

func readCustom(object fields) *custom {
	c := &custom{fields: object, generation: object.number("metadata.generation")}
	c.status = typed[map[string]any](c, object, "status")
	c.observedGeneration = c.readGeneration(c.status, "observedGeneration")
	c.conditions = c.readConditions(c.status)
	c.phase = typed[string](c, c.status, "phase")
	c.message = cmp.Or(c.status.text("message"), c.status.text("reason"))
	return c
}

// typed reads a field that may be absent. If it has another type, the object is noted as malformed.
func typed[T any](c *custom, parent fields, path string) T {
	raw := parent.get(path)
	value, isRightType := raw.(T)
	if raw != nil && !isRightType {
		c.malformed = path
	}
	return value
}

// entries reads a list of maps.
func (c *custom) entries(parent fields, path string) []fields {
	items := typed[[]any](c, parent, path)
	entries := make([]fields, 0, len(items))
	for _, item := range items {
		entry, isMap := item.(map[string]any)
		if !isMap {
			c.malformed = path
			continue
		}
		entries = append(entries, entry)
	}
	return entries
}

// readGeneration takes a number, or a string that holds one. It gives zero for a hash, which says nothing.
func (c *custom) readGeneration(parent fields, path string) int64 {
	text, isText := parent.get(path).(string)
	if !isText {
		return typed[int64](c, parent, path)
	}
	generation, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0
	}
	return generation
}

func (c *custom) readConditions(parent fields) conditions {
	entries := c.entries(parent, "conditions")
	list := make(conditions, len(entries))
	for i, entry := range entries {
		list[i] = condition{
			Type:               typed[string](c, entry, "type"),
			Status:             typed[string](c, entry, "status"),
			Reason:             entry.text("reason"),
			Message:            entry.text("message"),
			Severity:           entry.text("severity"),
			ObservedGeneration: c.readGeneration(entry, "observedGeneration"),
		}
		// A boolean is malformed, but can still tell of a failure.
		flag, isFlag := entry["status"].(bool)
		if isFlag {
			list[i].Status = strconv.FormatBool(flag)
		}
	}
	return list
}

// isBehind reports whether a generation that the controller reported is older than the spec.
func (c *custom) isBehind(observed int64) bool { return observed != 0 && observed < c.generation }

func (c *custom) annotation(name string) string {
	annotations, _ := c.get("metadata.annotations").(map[string]any)
	value, _ := annotations[name].(string)
	return value
}

// isSilent reports whether the status holds nothing but empty values and a generation.
func (c *custom) isSilent() bool {
	for name, value := range c.status {
		if name != "observedGeneration" && !isEmpty(value) {
			return false
		}
	}
	return c.malformed == ""
}

func isEmpty(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		for _, inner := range v {
			if !isEmpty(inner) {
				return false
			}
		}
		return true
	}
	return value == nil || value == "" || value == int64(0) || value == false
}

// find gives the last condition of a type, because some operators append to the list as to a log.
func (list conditions) find(conditionType string) condition {
	for i := len(list) - 1; i >= 0; i-- {
		if list[i].Type == conditionType {
			return list[i]
		}
	}
	return condition{}
}

func (c condition) exists() bool  { return c.Type != "" }
func (c condition) isTrue() bool  { return strings.EqualFold(c.Status, "True") }
func (c condition) isFalse() bool { return strings.EqualFold(c.Status, "False") }

func (c condition) explanation() string {
	return cmp.Or(c.Message, c.Reason, c.Type+" is "+cmp.Or(c.Status, "not set"))
}

// waitingFor is the health of an object that has a condition of this type yet to turn true.
func (list conditions) waitingFor(conditionType string) Status {
	awaited := list.find(conditionType)
	detail := cmp.Or(awaited.Message, awaited.Reason)
	if detail == "" {
		return progressing("waiting for the condition %s", conditionType)
	}
	return progressing("waiting for the condition %s: %s", conditionType, detail)
}

// stateStatus describes an object by a field such as its phase.
func (c *custom) stateStatus(code v1alpha1.HealthStatusCode, field, state string) Status {
	switch {
	case code == v1alpha1.HealthHealthy:
		return healthy
	case state == "":
		return Status{Status: code, Message: "waiting for its controller to set status." + field}
	case c.message == "":
		return Status{Status: code, Message: field + " is " + state}
	}
	return Status{Status: code, Message: field + " is " + state + ": " + c.message}
}
