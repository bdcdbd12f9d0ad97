package diff

import (
	"slices"
)

// identityKeys are the fields by which Kubernetes merges list elements.
var identityKeys = []string{"mountPath", "devicePath", "containerPort", "port", "ip", "topologyKey", "name"}

// counterpartIndex matches a scalar by its value, a map by its identity key, and a map without one by its position.
// It returns -1 if nothing matches.
func counterpartIndex(item any, position int, list []any) int {
	fields := asMap(item)
	if fields == nil {
		return indexPreferring(list, position, func(other any) bool { return sameScalar(item, other) })
	}
	for _, key := range identityKeys {
		if isScalar(fields[key]) {
			return indexPreferring(list, position, func(other any) bool { return sameScalar(fields[key], asMap(other)[key]) })
		}
	}
	if position < len(list) {
		return position
	}
	return -1
}

// indexPreferring tries one position before it searches from the start.
func indexPreferring(list []any, position int, matches func(any) bool) int {
	if position < len(list) && matches(list[position]) {
		return position
	}
	return slices.IndexFunc(list, matches)
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, int64, float64, bool:
		return true
	}
	return false
}

// sameScalar takes an int64 and a float64 of the same value as equal.
func sameScalar(a, b any) bool {
	if text, isString := a.(string); isString {
		return b == text
	}
	return Sum(a) == Sum(b)
}
