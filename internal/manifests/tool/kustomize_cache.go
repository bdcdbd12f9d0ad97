package tool

import (
	"crypto/sha256"

	"k8s.io/utils/lru"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	maxKeptBases     = 256
	maxKeptBaseBytes = 16 << 20
	// nodeBytes is about what a YAML node takes, without its texts.
	nodeBytes = 176
)

// builtBases needs no lock, because a worker runs one job at a time.
var builtBases = newBaseCache()

// baseCache spares a worker the building of a base that many overlays share.
// It goes by content, which each render has had to read under its own project's rules.
type baseCache struct {
	entries *lru.Cache
	bytes   int
}

// keptBase holds a base's objects before the last steps of a build, with the annotations in which Kustomize
// notes their earlier names and the hashes that they are yet to get.
type keptBase struct {
	objects []*resource.Resource
	bytes   int
}

func newBaseCache() *baseCache {
	c := &baseCache{}
	c.entries = lru.NewWithEvictionFunc(maxKeptBases, func(_ lru.Key, base any) { c.bytes -= base.(*keptBase).bytes })
	return c
}

// get returns objects that the caller may change. A base is kept from its second use, since many have only one.
func (c *baseCache) get(digest [sha256.Size]byte, build func() (resmap.ResMap, error)) (resmap.ResMap, error) {
	entry, wasSeen := c.entries.Get(digest)
	if !wasSeen {
		c.entries.Add(digest, &keptBase{})
		return build()
	}
	if kept := entry.(*keptBase).objects; kept != nil {
		objects := resmap.New()
		for _, object := range copyObjects(kept).objects {
			if err := objects.Append(object); err != nil {
				return nil, err
			}
		}
		return objects, nil
	}

	objects, err := build()
	if err != nil {
		return nil, err
	}
	c.keep(digest, copyObjects(objects.Resources()))
	return objects, nil
}

func (c *baseCache) keep(digest [sha256.Size]byte, base *keptBase) {
	if base.bytes > maxKeptBaseBytes {
		return
	}
	c.entries.Add(digest, base)
	c.bytes += base.bytes
	for c.bytes > maxKeptBaseBytes {
		c.entries.RemoveOldest()
	}
}

// copyObjects differs from Kustomize's deep copy in that a node which is in two places stays one node.
// Transformers leave such nodes, and a later change to one place then shows in both.
func copyObjects(objects []*resource.Resource) *keptBase {
	copied := &keptBase{}
	copies := map[*kyaml.Node]*kyaml.Node{}
	var copyNode func(*kyaml.Node) *kyaml.Node
	copyNode = func(node *kyaml.Node) *kyaml.Node {
		if node == nil || copies[node] != nil {
			return copies[node]
		}
		own := new(*node)
		copies[node] = own
		copied.bytes += nodeBytes + len(node.Value) + len(node.HeadComment) + len(node.LineComment) + len(node.FootComment)
		own.Alias = copyNode(node.Alias)
		if node.Content != nil {
			own.Content = make([]*kyaml.Node, len(node.Content))
			for i, child := range node.Content {
				own.Content[i] = copyNode(child)
			}
		}
		return own
	}
	for _, object := range objects {
		copied.objects = append(copied.objects, &resource.Resource{RNode: *kyaml.NewRNode(copyNode(object.Document()))})
	}
	return copied
}
