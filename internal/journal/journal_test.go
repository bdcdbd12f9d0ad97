package journal

import (
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/guard"
)

func maskPassword(text string) string { return strings.ReplaceAll(text, "hunter2", "***") }

func TestLogLineNamesAppCommitObjectAndCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, acceptAll)

		f.With("commit", "abc").Info("Deleted", "it has left git", "object", "Secret shop/login")

		assert.Contains(t, f.logged.String(), `msg=Deleted app=argocd/web commit=abc object="Secret shop/login" cause="it has left git"`)
	})
}

func TestSecretValuesReachNeitherTheLogNorAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, acceptAll)
		log := f.Redacting(maskPassword)

		log.Warn("Write refused", "invalid value hunter2")
		log.WarningEvent(ReasonDegraded, "invalid value hunter2")
		log.WarningEvent(ReasonDegraded, "hunter2 again")

		assert.Equal(t, []string{"invalid value ***", "*** again"}, f.server.messages())
		assert.Contains(t, f.logged.String(), `cause="invalid value ***"`)
	})
}

func TestCredentialsInAURLAreMaskedByDefault(t *testing.T) {
	assert.NotContains(t, New(nil, nil, "app", webApp).Clean("cannot fetch https://ada:hunter2@git.test/shop"), "hunter2")
}

func TestValueIsMaskedBeforeTheTextIsCut(t *testing.T) {
	log := New(nil, nil, "app", webApp).Redacting(maskPassword)
	for offset := range 12 {
		text := strings.Repeat("x", MaxMessageBytes-offset) + "hunter2 and more"
		assert.NotContains(t, log.Clean(text), "h")
	}
}

func TestShorten(t *testing.T) {
	cases := map[string]struct{ text, wantEnd string }{
		"a text at the limit":        {strings.Repeat("x", MaxMessageBytes), "xx"},
		"a long text":                {strings.Repeat("x", 2*MaxMessageBytes), "x…"},
		"a cut inside a character":   {"xx" + strings.Repeat("語", MaxMessageBytes), "語…"},
		"bytes that are not UTF-8":   {"a\xffb", "a?b"},
		"a long text of those bytes": {strings.Repeat("a\xff", MaxMessageBytes), "…"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			short := Shorten(c.text)

			assert.LessOrEqual(t, len(short), MaxMessageBytes)
			assert.True(t, utf8.ValidString(short))
			assert.Equal(t, c.wantEnd, short[len(short)-len(c.wantEnd):])
			assert.Equal(t, short, Shorten(short), "a stored message must not change when it is cleaned again")
		})
	}
}

func TestApprovalLeavesOneEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, acceptAll)
		held := &guard.HeldDeletion{Digest: "abc", Count: 7}
		approved := &guard.HeldDeletion{Digest: "abc", Count: 7, Approved: true}

		f.HoldChanged(nil, held)
		f.HoldChanged(held, approved)
		f.HoldChanged(approved, approved)
		f.HoldChanged(approved, nil)

		assert.Equal(t, []string{"The deletion of 7 Applications was approved with the digest abc"}, f.server.messages())
		assert.NotContains(t, f.logged.String(), "Hold lifted")

		f.HoldChanged(held, nil)
		assert.Contains(t, f.logged.String(), "Hold lifted")
	})
}
