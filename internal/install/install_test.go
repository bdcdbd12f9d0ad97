package install

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Helm refuses an object of another release, and removing one installation must leave the other its rights.
func TestTwoInstallationsShareOnlyTheCRDs(t *testing.T) {
	objectsIn := func(namespace string) sets.Set[string] {
		objects, err := Objects(Options{Namespace: namespace, Image: "flotilla", Server: true})
		require.NoError(t, err)
		found := sets.New[string]()
		for _, object := range objects {
			if object.GetKind() != "CustomResourceDefinition" {
				found.Insert(object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName())
			}
		}
		require.NotEmpty(t, found)
		return found
	}
	assert.Empty(t, objectsIn("one").Intersection(objectsIn("two")))
}
