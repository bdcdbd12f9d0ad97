package diff

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Management is one entry of an object's managedFields.
type Management struct {
	Manager, APIVersion, Subresource, Time string
	Operation                              metav1.ManagedFieldsOperationType
	fields                                 map[string]any
}

// Managers reads an object's managedFields without copying them.
func Managers(object map[string]any) []Management {
	entries, _ := child(object, "metadata")["managedFields"].([]any)
	managers := make([]Management, len(entries))
	for i, entry := range entries {
		text := func(key string) string { value, _ := asMap(entry)[key].(string); return value }
		managers[i] = Management{
			Manager: text("manager"), APIVersion: text("apiVersion"), Subresource: text("subresource"), Time: text("time"),
			Operation: metav1.ManagedFieldsOperationType(text("operation")), fields: child(asMap(entry), "fieldsV1"),
		}
	}
	return managers
}

// Applied extracts the fields that a manager owns through server-side apply.
// If they equal a desired object, applying that object would change nothing.
// The result shares values with the object.
func Applied(object map[string]any, manager string) (map[string]any, bool) {
	for _, entry := range Managers(object) {
		if entry.Manager != manager || entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" {
			continue
		}
		// Field paths of one version say nothing about an object served in another.
		if entry.APIVersion != object["apiVersion"] {
			break
		}
		applied := extractMap(object, entry.fields)
		applied["apiVersion"], applied["kind"] = object["apiVersion"], object["kind"]
		metadata := map[string]any{}
		for key, value := range child(object, "metadata") {
			if key == "name" || key == "namespace" {
				metadata[key] = value
			} else if owned, isOwned := child(applied, "metadata")[key]; isOwned {
				metadata[key] = owned
			}
		}
		applied["metadata"] = metadata
		return applied, true
	}
	return nil, false
}

// extract takes a leaf whole. It may be atomic, and then every part of it counts.
func extract(value any, owned map[string]any) any {
	if len(owned) == 0 {
		return value
	}
	switch v := value.(type) {
	case map[string]any:
		return extractMap(v, owned)
	case []any:
		found := ownedElements(v, owned)
		list := make([]any, 0, len(owned))
		for i, item := range v {
			if fields, isOwned := found[i]; isOwned {
				list = append(list, extract(item, fields))
			}
		}
		return list
	}
	return value
}

func extractMap(object, owned map[string]any) map[string]any {
	extracted := make(map[string]any, len(owned))
	for element, fields := range owned {
		if name, isField := strings.CutPrefix(element, "f:"); isField {
			if value, exists := object[name]; exists {
				extracted[name] = extract(value, asMap(fields))
			}
		}
	}
	return extracted
}

// ownedElements maps the positions in a list to the fields owned there.
func ownedElements(list []any, owned map[string]any) map[int]map[string]any {
	found := make(map[int]map[string]any, len(owned))
	for element, fields := range owned {
		if i := elementIndex(list, element); i >= 0 && i < len(list) {
			found[i] = asMap(fields)
		}
	}
	return found
}

// elementIndex resolves a FieldsV1 path element: k: gives keys, v: a value, and i: a position.
func elementIndex(list []any, element string) int {
	form, text, _ := strings.Cut(element, ":")
	if position, err := strconv.Atoi(text); form == "i" && err == nil {
		return position
	}
	var wanted any
	if json.Unmarshal([]byte(text), &wanted) != nil {
		return -1
	}
	return slices.IndexFunc(list, func(item any) bool {
		if form == "v" {
			return sameScalar(wanted, item)
		}
		for key, value := range asMap(wanted) {
			if !sameScalar(value, asMap(item)[key]) {
				return false
			}
		}
		return form == "k"
	})
}

// ownedPaths lists the leaves of an object that the fields cover.
func ownedPaths(value any, owned map[string]any, at path) []path {
	if len(owned) == 0 {
		return []path{slices.Clone(at)}
	}
	var paths []path
	switch v := value.(type) {
	case map[string]any:
		for element, fields := range owned {
			if name, isField := strings.CutPrefix(element, "f:"); isField && v[name] != nil {
				paths = append(paths, ownedPaths(v[name], asMap(fields), append(at, name))...)
			}
		}
	case []any:
		for i, fields := range ownedElements(v, owned) {
			paths = append(paths, ownedPaths(v[i], fields, append(at, i))...)
		}
	}
	return paths
}

func managedPaths(object map[string]any, managers []string) []path {
	var paths []path
	for _, entry := range Managers(object) {
		if slices.Contains(managers, entry.Manager) && len(entry.fields) > 0 {
			paths = append(paths, ownedPaths(object, entry.fields, nil)...)
		}
	}
	return paths
}
