package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Fields names the fields of an object, without their values. An element of a list is
// named by its key, such as name=web, and one that is a plain value by a digest of that value.
// A Fields is never changed once it is made.
type Fields map[string]Fields

var noFields = Fields{}

// podSpecPaths are where Pods, workloads and CronJobs keep their containers.
var podSpecPaths = []path{
	{"spec"},
	{"spec", "template", "spec"},
	{"spec", "jobTemplate", "spec", "template", "spec"},
}

// The API server keeps these two fields of a pod equal, and restores either one from the other.
const (
	serviceAccountName  = "serviceAccountName"
	serviceAccountAlias = "serviceAccount"
)

// FieldsOf names the fields of an object, less those that identify it.
func FieldsOf(object map[string]any) Fields {
	fields := fieldsIn(Content(object))
	delete(fields, "apiVersion")
	delete(fields, "kind")
	delete(fields["metadata"], "name")
	delete(fields["metadata"], "namespace")

	for _, steps := range pathsWithServiceAccount(object) {
		podSpec := fields
		for _, step := range steps {
			podSpec = podSpec[step.(string)]
		}
		podSpec[serviceAccountName] = noFields
		podSpec[serviceAccountAlias] = noFields
	}
	return fields
}

// pathsWithServiceAccount finds the pod specs of a built-in object that name an account.
func pathsWithServiceAccount(object map[string]any) []path {
	if !IsBuiltIn(stringField(object, "apiVersion")) {
		return nil
	}
	var found []path
	for _, steps := range podSpecPaths {
		podSpec := asMap(follow(object, steps))
		if podSpec[serviceAccountName] != nil || podSpec[serviceAccountAlias] != nil {
			found = append(found, steps)
		}
	}
	return found
}

func fieldsIn(value any) Fields {
	inner := parts(value)
	if len(inner) == 0 {
		return noFields
	}
	fields := make(Fields, len(inner))
	for _, p := range inner {
		fields[p.name] = fields[p.name].union(fieldsIn(p.value))
		if p.alias != "" {
			fields[p.alias] = noFields
		}
	}
	return fields
}

// part is a field of a map, or an element of a list.
type part struct {
	name string
	// alias is the name of a port. It tells whose the port is after someone has changed its number.
	alias string
	// step is its key or its position.
	step  any
	value any
}

// parts leaves out the elements of a list that nothing identifies.
func parts(value any) []part {
	var found []part
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			found = append(found, part{name: key, step: key, value: item})
		}
	case []any:
		for position, item := range v {
			if name := elementName(item); name != "" {
				found = append(found, part{name: name, alias: portAlias(item), step: position, value: item})
			}
		}
	}
	return found
}

// namingKeys adds the keys that custom resources often choose.
var namingKeys = slices.Concat(identityKeys, []string{"type", "key", "id"})

func elementName(item any) string {
	if isScalar(item) {
		digest := Sum(item)
		return fmt.Sprintf("#%x", digest[:3])
	}
	fields := asMap(item)
	for _, key := range namingKeys {
		if !isScalar(fields[key]) {
			continue
		}
		name := fmt.Sprintf("%s=%v", key, fields[key])
		// One port number may be listed for several protocols, and TCP is the default.
		if protocol := stringField(fields, "protocol"); protocol != "" && protocol != "TCP" {
			name += "/" + protocol
		}
		return name
	}
	return ""
}

func portAlias(item any) string {
	fields := asMap(item)
	name := stringField(fields, "name")
	if name == "" || (fields["port"] == nil && fields["containerPort"] == nil) {
		return ""
	}
	return "port:" + name
}

// Contains reports whether each of the other fields is among these.
func (f Fields) Contains(other Fields) bool {
	for name, inner := range other {
		own, exists := f[name]
		if !exists || !own.Contains(inner) {
			return false
		}
	}
	return true
}

func (f Fields) union(other Fields) Fields {
	if len(f) == 0 && other != nil {
		return other
	}
	both := make(Fields, len(f))
	maps.Copy(both, f)
	for name, inner := range other {
		both[name] = both[name].union(inner)
	}
	return both
}

func (f Fields) intersection(other Fields) Fields {
	common := Fields{}
	for name, inner := range f {
		if theirs, exists := other[name]; exists {
			common[name] = inner.intersection(theirs)
		}
	}
	return common
}

// toDepth leaves out what lies deeper.
func (f Fields) toDepth(depth int) Fields {
	kept := Fields{}
	if depth == 0 {
		return kept
	}
	for name, inner := range f {
		kept[name] = inner.toDepth(depth - 1)
	}
	return kept
}

// String is the JSON form, which ParseFields reads.
func (f Fields) String() string {
	encoded, _ := json.Marshal(f) // Maps with string keys always encode.
	return string(encoded)
}

// ParseFields returns no fields for a text that it cannot read. Then less is removed, and never more.
func ParseFields(text string) Fields {
	var fields Fields
	if json.Unmarshal([]byte(text), &fields) != nil {
		return nil
	}
	return fields
}
