package diff

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
)

// LastAppliedLeftovers reports whether a client-side apply set a field that is
// still live and no longer desired. A server-side dry run would not notice it.
func LastAppliedLeftovers(live, desired map[string]any) bool {
	annotations := child(child(live, "metadata"), "annotations")
	text, _ := annotations[corev1.LastAppliedConfigAnnotation].(string)
	var last map[string]any
	if err := json.Unmarshal([]byte(text), &last); err != nil {
		return false
	}
	Normalize(last)
	return hasLeftover(last, desired, live)
}

func hasLeftover(last, desired, live any) bool {
	switch applied := last.(type) {
	case map[string]any:
		for key, value := range applied {
			if hasLeftover(value, asMap(desired)[key], asMap(live)[key]) {
				return true
			}
		}
		return false
	case []any:
		for i, item := range applied {
			if hasLeftover(item, counterpart(item, i, desired), counterpart(item, i, live)) {
				return true
			}
		}
		return false
	}
	return last != nil && desired == nil && live != nil
}
