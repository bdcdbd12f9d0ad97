package fleet

import (
	"unique"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// objectID identifies an object among all clusters. One is kept for every object of the fleet, so all but the name is shared.
type objectID struct {
	scope unique.Handle[objectScope]
	name  string
}

// objectScope is where a name is unique.
type objectScope struct{ cluster, group, kind, namespace string }

func idOf(cluster string, key resource.Key) objectID {
	scope := objectScope{cluster: cluster, group: key.Group, kind: key.Kind, namespace: key.Namespace}
	return objectID{scope: unique.Make(scope), name: key.Name}
}

func (id objectID) cluster() string { return id.scope.Value().cluster }

func (id objectID) key() resource.Key {
	scope := id.scope.Value()
	return resource.Key{Group: scope.group, Kind: scope.kind, Namespace: scope.namespace, Name: id.name}
}
