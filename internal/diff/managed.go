package diff

import (
	"encoding/json"
	"maps"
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
	for i, item := range entries {
		entry := asMap(item)
		managers[i] = Management{
			Manager:     stringField(entry, "manager"),
			APIVersion:  stringField(entry, "apiVersion"),
			Subresource: stringField(entry, "subresource"),
			Time:        stringField(entry, "time"),
			Operation:   metav1.ManagedFieldsOperationType(stringField(entry, "operation")),
			fields:      child(entry, "fieldsV1"),
		}
	}
	return managers
}

func stringField(object map[string]any, key string) string {
	value, _ := object[key].(string)
	return value
}

// fieldPrefix starts the name of a field in managedFields.
const fieldPrefix = "f:"

// Applied extracts the fields that a manager owns through server-side apply.
// If they equal a desired object, applying that object would change nothing.
// The result shares values with the object.
//
// An owned field that the object lacks is null in the result. The API server stores false, 0 or an empty list
// that way, and so only the loss of that null shows that someone has set the field to something else.
func Applied(object map[string]any, manager string) (map[string]any, bool) {
	return appliedWith(object, manager, extract)
}

// SumApplied digests what Applied gives, and copies only the metadata of that.
func SumApplied(object map[string]any, manager string) (digest Digest, metadata map[string]any, isApplied bool) {
	applied, isApplied := appliedWith(object, manager, func(value any, owned map[string]any) any { return ownedPart{value, owned} })
	if !isApplied {
		return Digest{}, nil, false
	}
	return Sum(applied), child(applied, "metadata"), true
}

// appliedWith lets the caller say how the fields besides the metadata are extracted.
func appliedWith(object map[string]any, manager string, extractField func(value any, owned map[string]any) any) (map[string]any, bool) {
	managers := Managers(object)
	ours := slices.IndexFunc(managers, func(entry Management) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
	})
	// Field paths of one version say nothing about an object served in another.
	if ours < 0 || managers[ours].APIVersion != object["apiVersion"] {
		return nil, false
	}

	applied := map[string]any{}
	for element, fields := range managers[ours].fields {
		name, isField := strings.CutPrefix(element, fieldPrefix)
		value := object[name]
		switch {
		case !isField:
		case name == "metadata":
			applied[name] = extract(value, asMap(fields))
		default:
			applied[name] = extractField(value, asMap(fields))
		}
	}
	addIdentity(applied, object)
	return applied, true
}

// LacksOwnedFields reports whether a custom resource lacks a field that its managedFields give to a manager.
// For some seconds after a CRD has gained a field, a watch that was open before leaves that field out.
func LacksOwnedFields(object map[string]any, manager string) bool {
	if IsBuiltIn(stringField(object, "apiVersion")) {
		return false
	}
	return slices.ContainsFunc(Managers(object), func(entry Management) bool {
		return entry.Manager == manager && lacksFields(object, entry.fields)
	})
}

func lacksFields(value any, owned ownership) bool {
	if len(owned) == 0 {
		return false
	}
	for step, inner := range ownershipOfParts(value, owned) {
		part, exists := descend(value, step)
		if !exists || lacksFields(part, inner) {
			return true
		}
	}
	return false
}

// addIdentity adds the fields that every apply has, and that managedFields never lists.
func addIdentity(applied, object map[string]any) {
	applied["apiVersion"] = object["apiVersion"]
	applied["kind"] = object["kind"]

	// The map is a new one, because the extracted one may be the object's own.
	metadata := map[string]any{}
	maps.Copy(metadata, child(applied, "metadata"))
	for _, key := range []string{"name", "namespace"} {
		if value, exists := child(object, "metadata")[key]; exists {
			metadata[key] = value
		}
	}
	dropRecord(metadata)
	applied["metadata"] = metadata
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
		if name, isField := strings.CutPrefix(element, fieldPrefix); isField {
			extracted[name] = extract(object[name], asMap(fields))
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
	if form == "i" {
		position, err := strconv.Atoi(text)
		if err != nil {
			return -1
		}
		return position
	}

	var wanted any
	if err := json.Unmarshal([]byte(text), &wanted); err != nil {
		return -1
	}
	switch form {
	case "v":
		return slices.IndexFunc(list, func(item any) bool { return sameScalar(wanted, item) })
	case "k":
		return slices.IndexFunc(list, func(item any) bool { return hasKeys(asMap(item), asMap(wanted)) })
	}
	return -1
}

func hasKeys(item, keys map[string]any) bool {
	for key, value := range keys {
		if !sameScalar(value, item[key]) {
			return false
		}
	}
	return true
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
			if name, isField := strings.CutPrefix(element, fieldPrefix); isField && v[name] != nil {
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
