package diff

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

var serverMetadata = []string{
	"resourceVersion", "generation", "uid", "creationTimestamp", "managedFields", "selfLink",
	"deletionTimestamp", "deletionGracePeriodSeconds",
}

// Content is a shallow view of an object without its status, the metadata that the server keeps, and our record of its fields.
func Content(object map[string]any) map[string]any {
	content := maps.Clone(object)
	content["metadata"] = maps.Clone(child(object, "metadata"))
	dropServerFields(content)
	return content
}

func dropServerFields(object map[string]any) {
	delete(object, "status")
	for _, key := range serverMetadata {
		delete(child(object, "metadata"), key)
	}
	dropRecord(child(object, "metadata"))
}

// Normalize puts a desired object, in place, into the form in which it is applied.
func Normalize(object map[string]any) {
	dropServerFields(object)

	// A label or annotation with no value is an empty string, not an absent one.
	for _, field := range []string{"labels", "annotations"} {
		emptyForNull(child(child(object, "metadata"), field))
	}
	if object["apiVersion"] == "v1" && (object["kind"] == "ConfigMap" || object["kind"] == "Secret") {
		emptyForNull(child(object, "data"))
		emptyForNull(child(object, "stringData"))
	}

	// In a custom resource a null can be a value, as in a chart's values.
	apiVersion, _ := object["apiVersion"].(string)
	if IsBuiltIn(apiVersion) && object["kind"] != "CustomResourceDefinition" {
		dropNulls(object)
	} else {
		dropNulls(object["metadata"])
	}
	if isSecret(object) {
		foldStringData(object)
	}
	// On an existing object the server ignores a change to the old name of this field alone.
	for _, steps := range pathsWithServiceAccount(object) {
		podSpec := asMap(follow(object, steps))
		if podSpec[serviceAccountName] == nil {
			podSpec[serviceAccountName] = podSpec[serviceAccountAlias]
		}
		// The server would fill an empty name from the old one, which it keeps at whatever someone has set.
		if podSpec[serviceAccountName] == "" && podSpec[serviceAccountAlias] == nil {
			podSpec[serviceAccountAlias] = ""
		}
	}
}

// IsBuiltIn reports whether an apiVersion belongs to Kubernetes itself.
func IsBuiltIn(apiVersion string) bool {
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	// The group of a custom resource always has a dot.
	if !hasGroup || !strings.Contains(group, ".") {
		return true
	}
	name, isReserved := strings.CutSuffix(group, ".k8s.io")
	return isReserved && slices.Contains(reservedGroups, name)
}

// Some custom resources, such as the Gateway API's, also end in .k8s.io.
var reservedGroups = []string{
	"admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery",
	"flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage",
}

func emptyForNull(entries map[string]any) {
	for key, value := range entries {
		if value == nil {
			entries[key] = ""
		}
	}
}

func dropNulls(value any) {
	switch v := value.(type) {
	case map[string]any:
		maps.DeleteFunc(v, func(_ string, item any) bool { return item == nil })
		for _, item := range v {
			dropNulls(item)
		}
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
}

// foldStringData matters beyond comparison: the server would record no owner
// for the keys of data, and so never remove one that leaves git.
func foldStringData(secret map[string]any) {
	plain := child(secret, "stringData")
	for key, value := range plain {
		text, isString := value.(string)
		if !isString {
			continue
		}
		if child(secret, "data") == nil {
			secret["data"] = map[string]any{}
		}
		child(secret, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
		delete(plain, key)
	}
	if plain != nil && len(plain) == 0 {
		delete(secret, "stringData")
	}
}

// NormalizePointer gives the place that a field has after Normalize.
func NormalizePointer(group, kind, pointer string) string {
	if rest, found := strings.CutPrefix(pointer, "/stringData"); found && group == "" && kind == "Secret" {
		return "/data" + rest
	}
	return pointer
}

func isSecret(object map[string]any) bool {
	return object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

func child(parent map[string]any, key string) map[string]any { return asMap(parent[key]) }

func asMap(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}
