package notify

import (
	"html"
	"regexp"
	"strings"

	"github.com/argoproj/notifications-engine/pkg/services"
	"sigs.k8s.io/yaml"
)

// markup is the language in which a service reads a message.
type markup uint8

const (
	plainText markup = iota
	slackMarkup
	markdown
	// telegramMarkdown has fewer special characters, and shows a backslash before any other.
	telegramMarkdown
	htmlMarkup
	// anyChat is for a reader that is not known. Only what could mention people or disguise a link is changed.
	anyChat
)

func markupOf(kind string, options []byte) markup {
	switch kind {
	case "slack", "googlechat":
		return slackMarkup
	case "teams", "teams-workflows", "mattermost", "rocketchat", "webex":
		return markdown
	case "telegram":
		return telegramMarkdown
	case "email":
		var email services.EmailOptions
		if yaml.Unmarshal(options, &email) == nil && email.Html {
			return htmlMarkup
		}
	}
	return plainText
}

const zeroWidthSpace = "\u200b"

var (
	// In an attachment, which is JSON, \u003c would be read as a bracket.
	slackEscaper    = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `\u`, `\`+zeroWidthSpace+"u")
	linkBreaker     = strings.NewReplacer("<", "&lt;", "](", "]"+zeroWidthSpace+"(", "]:", "]"+zeroWidthSpace+":")
	markdownSpecial = regexp.MustCompile("[\\\\`*_\\[\\]<>~|]")
	telegramSpecial = regexp.MustCompile("[`*_\\[]")
	// mention finds those that alert a whole channel.
	mention = regexp.MustCompile(`(?i)@(all|here|channel|everyone)\b`)
)

// escape makes a text show as it is.
func (m markup) escape(text string) string {
	switch m {
	case slackMarkup:
		return slackEscaper.Replace(text)
	case markdown:
		return breakMentions(markdownSpecial.ReplaceAllString(text, `\$0`))
	case anyChat:
		return breakMentions(linkBreaker.Replace(text))
	case telegramMarkdown:
		return telegramSpecial.ReplaceAllString(text, `\$0`)
	case htmlMarkup:
		return html.EscapeString(text)
	}
	return text
}

func breakMentions(text string) string {
	return mention.ReplaceAllString(text, "@"+zeroWidthSpace+"$1")
}
