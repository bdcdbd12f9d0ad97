package resource

import (
	"encoding/json"
	"strings"
)

// PatchStep is one step of a JSON patch.
type PatchStep struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// SetField sets a field, whether or not it exists.
func SetField(pointer string, value any) PatchStep { return PatchStep{"add", pointer, value} }

// ReplaceField sets a field that must exist.
func ReplaceField(pointer string, value any) PatchStep { return PatchStep{"replace", pointer, value} }

// RemoveField deletes a field that must exist.
func RemoveField(pointer string) PatchStep { return PatchStep{Op: "remove", Path: pointer} }

// RequireField fails the patch unless a field has the value.
func RequireField(pointer string, value any) PatchStep { return PatchStep{"test", pointer, value} }

// RequireVersion makes the patch a conflict if the object has left the version.
func RequireVersion(resourceVersion string) PatchStep {
	return ReplaceField("/metadata/resourceVersion", resourceVersion)
}

// JSONPatch encodes steps, whose values are strings or API types and so cannot fail to.
func JSONPatch(steps ...PatchStep) []byte {
	patch, _ := json.Marshal(steps)
	return patch
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer is the JSON pointer of a field.
func Pointer(keys ...string) string {
	var pointer strings.Builder
	for _, key := range keys {
		pointer.WriteString("/" + pointerEscapes.Replace(key))
	}
	return pointer.String()
}

// AnnotationPointer is the JSON pointer of one annotation.
func AnnotationPointer(key string) string { return Pointer("metadata", "annotations", key) }

// LabelPointer is the JSON pointer of one label.
func LabelPointer(key string) string { return Pointer("metadata", "labels", key) }
