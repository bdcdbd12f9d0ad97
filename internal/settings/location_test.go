package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRepositoryKey(t *testing.T) {
	for location, want := range map[string]string{
		"https://git.test/org/shop":            "git.test/org/shop",
		"https://robot@Git.test:443/org/shop/": "git.test/org/shop",
		"git@git.test:org/shop.git":            "git.test/org/shop",
		"ssh://git@git.test:2222/org/shop":     "git.test/org/shop",
		"http://git.test:3000/org/shop.git":    "git.test:3000/org/shop",
	} {
		assert.Equal(t, want, RepositoryKey(location), location)
		assert.Equal(t, RepositoryName(location), RepositoryName(want), "doubts are looked up by the name of a key")
	}
}
