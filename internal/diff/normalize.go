package diff

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var serverMetadata = []string{
	"resourceVersion", "generation", "uid", "creationTimestamp", "managedFields", "selfLink",
	"deletionTimestamp", "deletionGracePeriodSeconds",
}

// Content is a shallow view of an object without its status and the metadata that the server keeps.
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
	if apiVersion, _ := object["apiVersion"].(string); IsBuiltIn(apiVersion) && object["kind"] != "CustomResourceDefinition" {
		dropNulls(object)
	} else {
		dropNulls(object["metadata"])
	}
	if isSecret(object) {
		foldStringData(object)
	}
}

// IsBuiltIn reports whether an apiVersion belongs to Kubernetes itself.
func IsBuiltIn(apiVersion string) bool {
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	name, isReserved := strings.CutSuffix(group, ".k8s.io")
	return !hasGroup || !strings.Contains(group, ".") || (isReserved && slices.Contains(reservedGroups, name))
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

// LastAppliedLeftovers reports whether a client-side apply set a field that is
// still live and no longer desired. A server-side dry run would not notice it.
func LastAppliedLeftovers(live, desired map[string]any) bool {
	text, _ := child(child(live, "metadata"), "annotations")[corev1.LastAppliedConfigAnnotation].(string)
	var last map[string]any
	if json.Unmarshal([]byte(text), &last) != nil {
		return false
	}
	Normalize(last)
	return leftover(last, desired, live)
}

func leftover(last, desired, live any) bool {
	switch applied := last.(type) {
	case map[string]any:
		for key, value := range applied {
			if leftover(value, asMap(desired)[key], asMap(live)[key]) {
				return true
			}
		}
		return false
	case []any:
		for i, item := range applied {
			if leftover(item, counterpart(item, i, desired), counterpart(item, i, live)) {
				return true
			}
		}
		return false
	}
	return last != nil && desired == nil && live != nil
}

// identityKeys are the fields by which Kubernetes merges list elements.
var identityKeys = []string{"mountPath", "devicePath", "containerPort", "port", "ip", "topologyKey", "name"}

// counterpart finds the element of another list that stands for item: by
// identity if it has one, and otherwise by position.
func counterpart(item any, position int, other any) any {
	list, _ := other.([]any)
	if i := counterpartIndex(item, position, list); i >= 0 {
		return list[i]
	}
	return nil
}

func counterpartIndex(item any, position int, list []any) int {
	same := func(any) bool { return true }
	if fields := asMap(item); fields == nil {
		same = func(other any) bool { return sameScalar(item, other) }
	} else if i := slices.IndexFunc(identityKeys, func(key string) bool { return isScalar(fields[key]) }); i >= 0 {
		same = func(other any) bool { return sameScalar(fields[identityKeys[i]], asMap(other)[identityKeys[i]]) }
	} else if position >= len(list) {
		return -1
	}
	if position < len(list) && same(list[position]) {
		return position
	}
	return slices.IndexFunc(list, same)
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, int64, float64, bool:
		return true
	}
	return false
}

func sameScalar(a, b any) bool {
	if text, isString := a.(string); isString {
		return b == text
	}
	return Sum(a) == Sum(b)
}

func isSecret(object map[string]any) bool {
	return object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

func child(parent map[string]any, key string) map[string]any { return asMap(parent[key]) }

func asMap(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}
