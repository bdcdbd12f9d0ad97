package unmade

import (
	"crypto/sha256"
	"strings"
	"sync"
)

const (
	maxCacheBytes = 8 << 20
	// overheadBytes is about what a file, a document or a word takes in the cache, besides its text.
	overheadBytes = 64
)

// scanned spares a held app the scan of the same files at each recheck, which is most of a search's cost.
var scanned declarationCache

// declarationCache goes by a file's content, so that an entry serves every app and outlasts unrelated commits.
type declarationCache struct {
	mu     sync.Mutex
	byText map[[sha256.Size]byte][]declaration
	bytes  int
}

func (c *declarationCache) declarationsIn(text string) []declaration {
	key := sha256.Sum256([]byte(text))
	c.mu.Lock()
	all, isKnown := c.byText[key]
	c.mu.Unlock()
	if isKnown {
		return all
	}

	all = declarationsIn(text)
	size := overheadBytes
	for _, each := range all {
		size += overheadBytes + detach(each.kinds) + detach(each.names)
		size += detach(each.own.kinds) + detach(each.own.names) + detach(each.own.namespaces)
	}
	if size > maxCacheBytes {
		return all
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byText == nil || c.bytes+size > maxCacheBytes {
		c.byText = map[[sha256.Size]byte][]declaration{}
		c.bytes = 0
	}
	c.byText[key] = all
	c.bytes += size
	return all
}

// detach copies the words, because each would otherwise keep its whole file in memory.
func detach(words []string) (size int) {
	for i, word := range words {
		words[i] = strings.Clone(word)
		size += overheadBytes + len(word)
	}
	return size
}
