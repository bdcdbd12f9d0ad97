package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Fields names the fields of an object, without their values. An element of a list is
// named by its key, such as name=web, and one that has no usual key by a digest of its value.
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
		if p.isOpaque {
			fields.add(p, noFields)
		} else {
			fields.add(p, fieldsIn(p.value))
		}
	}
	return fields
}

// add is for a Fields that is still being made.
func (f Fields) add(p part, inner Fields) {
	f[p.name] = f[p.name].union(inner)
	if p.alias != "" {
		f[p.alias] = f[p.alias].union(Fields{p.name: noFields})
	}
}

// part is a field of a map, or an element of a list.
type part struct {
	name string
	// alias is a second name of a port. It tells whose the port is after someone has changed its number.
	// In a Fields it leads only to the other name, such as port=80/TCP.
	alias string
	// isOpaque is true of an element that is named by its whole value.
	isOpaque bool
	// step is its key or its position.
	step  any
	value any
}

func parts(value any) []part {
	var found []part
	switch v := value.(type) {
	case map[string]any:
		found = make([]part, 0, len(v))
		for key, item := range v {
			found = append(found, part{name: key, step: key, value: item})
		}
	case []any:
		for position := range v {
			found = append(found, element(v, position))
		}
	}
	return found
}

// namingKeys are the fields that usually tell a list's elements apart. The record
// is written with no schema at hand, so it cannot use the keys that the server does.
var namingKeys = []string{"mountPath", "devicePath", "name", "ip", "type", "key", "id"}

func element(list []any, position int) part {
	item := list[position]
	p := part{step: position, value: item}
	fields := asMap(item)
	if isPort(fields) {
		// One number may be listed for several protocols.
		protocol := cmp.Or(stringField(fields, "protocol"), defaultProtocol)
		p.name = fmt.Sprintf("port=%v/%s", cmp.Or(fields["containerPort"], fields["port"]), protocol)
		name := stringField(fields, "name")
		switch {
		case name != "":
			p.alias = "port:" + name
		case len(list) == 1:
			// Among several, a port with no name and a new number cannot be told from one that someone has added.
			p.alias = "port/" + protocol
		}
		return p
	}
	for _, key := range namingKeys {
		if isScalar(fields[key]) {
			p.name = fmt.Sprintf("%s=%v", key, fields[key])
			return p
		}
	}
	p.name = opaqueName(item)
	p.isOpaque = true
	return p
}

const defaultProtocol = "TCP"

var portFields = []string{"port", "containerPort", "name", "protocol", "targetPort", "nodePort", "appProtocol", "hostPort", "hostIP"}

// isPort is true of a port of a container or a Service. It is false of a Gateway's listener, several of which may share a number.
func isPort(fields map[string]any) bool {
	for key := range fields {
		if !slices.Contains(portFields, key) {
			return false
		}
	}
	isTransport := slices.Contains([]string{"", "TCP", "UDP", "SCTP"}, stringField(fields, "protocol"))
	return isTransport && (isScalar(fields["containerPort"]) || (fields["containerPort"] == nil && isScalar(fields["port"])))
}

// withRenumberedPorts adds each port once more, under the number that it has in a live value.
func (f Fields) withRenumberedPorts(live any) Fields {
	if len(f) == 0 {
		return f
	}
	all := maps.Clone(f)
	for _, p := range parts(live) {
		inner, isKnown := f[p.name]
		formerNames, isKnownByAlias := f[p.alias]
		switch {
		case p.alias != "" && isKnownByAlias:
			all[p.name] = inner.union(noFields)
			for former := range formerNames {
				all[p.name] = all[p.name].union(f[former])
			}
		case isKnown:
			all[p.name] = inner.withRenumberedPorts(p.value)
		}
	}
	return all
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

// sharesLeaf reports whether both have some field that has nothing inside it.
func (f Fields) sharesLeaf(other Fields) bool {
	for name, inner := range f {
		theirs, exists := other[name]
		if exists && (len(inner) == 0 || inner.sharesLeaf(theirs)) {
			return true
		}
	}
	return false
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
