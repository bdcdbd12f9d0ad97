package unmade

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFileIsScannedOnceUntilTheCacheIsFull(t *testing.T) {
	const text = "kind: ConfigMap\nname: cart"
	var cache declarationCache
	first := cache.declarationsIn(text)
	assert.Equal(t, declarationsIn(text), first)
	assert.Same(t, &first[0], &cache.declarationsIn(text)[0])

	documents := strings.Repeat("---\n", maxCacheBytes/overheadBytes/2)
	cache.declarationsIn(documents)
	cache.declarationsIn(documents + "---\n")
	assert.Len(t, cache.byText, 1)
	assert.LessOrEqual(t, cache.bytes, maxCacheBytes)
}
