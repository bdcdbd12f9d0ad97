package manifests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/source"
)

func TestRecipeShowsNoAddressThatMayHoldASecret(t *testing.T) {
	for ref, want := range map[source.Ref]bool{
		{URL: "https://charts.test/stable", Chart: "web"}:              false,
		{URL: "git@git.test:shop/base.git"}:                            false,
		{URL: "ssh://git@git.test/shop/base.git"}:                      false,
		{URL: "https://admin:hidden@charts.test/stable", Chart: "web"}: true,
		{URL: "https://hidden@git.test/shop/base.git"}:                 true,
		{URL: "https://git.test/shop/base.git?token=hidden"}:           true,
		{URL: "https://files.test/hidden/base.yaml", File: true}:       true,
	} {
		assert.Equal(t, want, mayHoldSecret(ref), ref.URL)
	}
}
