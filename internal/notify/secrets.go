package notify

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var secretReference = regexp.MustCompile(`\$[\w-]+`)

// plainReference is a $key that is the last word of a value, or the last step of an address. Any other dollar may be meant as it is.
var plainReference = regexp.MustCompile(`(?:^|[ /])\$([\w-]+)$`)

// missingSecretKey names the first key that a service's options plainly refer to, and that the Secret lacks.
func missingSecretKey(tree any, secrets map[string]string) string {
	var nodes []any
	switch node := tree.(type) {
	case string:
		match := plainReference.FindStringSubmatch(node)
		if match == nil {
			return ""
		}
		if _, found := secrets[match[1]]; !found {
			return match[1]
		}
	case []any:
		nodes = node
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			nodes = append(nodes, node[key])
		}
	}
	for _, node := range nodes {
		if missing := missingSecretKey(node, secrets); missing != "" {
			return missing
		}
	}
	return ""
}

// withSecrets puts the Secret's values in place of $key, in every string of a service's options. Their shape depends on the service.
func withSecrets(tree any, secrets map[string]string) any {
	switch node := tree.(type) {
	case string:
		return secretReference.ReplaceAllStringFunc(node, func(reference string) string {
			value, found := secrets[reference[1:]]
			if !found {
				return reference
			}
			// A token that was made from a file mostly ends with a line break, which no header can hold.
			return strings.TrimRight(value, "\r\n")
		})
	case []any:
		for i := range node {
			node[i] = withSecrets(node[i], secrets)
		}
	case map[string]any:
		for key := range node {
			node[key] = withSecrets(node[key], secrets)
		}
	}
	return tree
}
