package controlplane

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// rememberingMapper is only for the few kinds that are cached, whose scope and plural never change.
// The cache asks for a kind's scope on every read, which would search all the server's kinds.
type rememberingMapper struct {
	meta.RESTMapper
	// mappings holds a *meta.RESTMapping for each schema.GroupVersionKind.
	mappings sync.Map
}

func (m *rememberingMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	key := kind.WithVersion(strings.Join(versions, ","))
	if known, isKnown := m.mappings.Load(key); isKnown {
		return known.(*meta.RESTMapping), nil
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if err == nil {
		m.mappings.Store(key, mapping)
	}
	return mapping, err
}
