package notify

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCommitMessageStaysTextInEachService(t *testing.T) {
	const message = "<b> [x](y) @all"
	for _, c := range []struct{ kind, options, want string }{
		{"webhook", "", message},
		{"email", "", message},
		{"email", "html: true", "&lt;b&gt; [x](y) @all"},
		{"slack", "", "&lt;b&gt; [x](y) @all"},
		{"mattermost", "", "\\<b\\> \\[x\\](y) @\u200ball"},
		{"telegram", "", `<b> \[x](y) @all`},
	} {
		assert.Equal(t, c.want, markupOf(c.kind, []byte(c.options)).escape(message), c.kind)
	}
}
