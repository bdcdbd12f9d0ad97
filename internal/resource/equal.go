package resource

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Equal is Kubernetes' semantic equality of API types. It takes a fraction of the time for values that are identical, as most are.
func Equal[T any](a, b T) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }
