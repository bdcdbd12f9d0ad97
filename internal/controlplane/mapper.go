package controlplane

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// NewCache is cache.New with a mapper that remembers. The cache asks for a kind's scope on every read, which searches all the server's kinds.
func NewCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	options.Mapper = &rememberingMapper{RESTMapper: options.Mapper}
	return cache.New(config, options)
}

// rememberingMapper is only for the few kinds that are cached, whose scope and plural never change.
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
