package source

import (
	"sync"
	"sync/atomic"
)

const (
	maxKeptFileBytes = 256 << 10
	maxKeptBytes     = 64 << 20
)

// contentCache keeps small files until it is full, so that a base which many apps share is read once.
// Its callers must not change what they get.
type contentCache[Key comparable] struct {
	byKey sync.Map
	bytes atomic.Int64
}

func (c *contentCache[Key]) find(key Key) ([]byte, bool) {
	cached, found := c.byKey.Load(key)
	data, _ := cached.([]byte)
	return data, found
}

func (c *contentCache[Key]) get(key Key, read func() ([]byte, error)) ([]byte, error) {
	if cached, found := c.find(key); found {
		return cached, nil
	}
	data, err := read()
	if err != nil {
		return nil, err
	}
	if len(data) <= maxKeptFileBytes && c.bytes.Add(int64(cap(data))) <= maxKeptBytes {
		c.byKey.Store(key, data)
	}
	return data, nil
}
