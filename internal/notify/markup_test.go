package notify

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/render"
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

func TestMentionIsDefusedInAnySpelling(t *testing.T) {
	assert.Equal(t, "@\u200bChannel", markdown.escape("@Channel"))

	row := render.Row{"text": slackMarkup.escape(`\u003c!channel\u003e`)}
	attachment, err := render.ForMessages().String(`{"text": "{{.text}}"}`, row)
	require.NoError(t, err)
	var decoded struct{ Text string }
	require.NoError(t, json.Unmarshal([]byte(attachment), &decoded))
	assert.NotContains(t, decoded.Text, "<")
}

func TestTextForAnyChatHasNoMentionAndNoDisguisedLink(t *testing.T) {
	assert.Equal(t, "a_b & c &lt;!here> [x]\u200b(y) @\u200beveryone", anyChat.escape("a_b & c <!here> [x](y) @everyone"))
}
