package notify

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestKeyThatTheSecretLacksIsNamed(t *testing.T) {
	for options, isMissing := range map[string]bool{
		"url: $nokey":                   true,
		"url: http://chat/hooks/$nokey": true,
		"url: http://chat/hooks/$known": false,
		"url: http://chat/?$filter=a":   false,
		"{url: $known, headers: [{name: Authorization, value: Bearer $nokey}]}": true,
		"{url: $known, basicAuth: {password: pa$nokey}}":                        false,
	} {
		given := settings.Notifications{Data: map[string]string{"service.webhook.chat": options}, Secrets: map[string]string{"known": "http://chat"}}
		problem := Parse(given, "").Problems["service.webhook.chat"]
		if isMissing {
			assert.ErrorContains(t, problem, "$nokey", options)
		} else {
			assert.NoError(t, problem, options)
		}
	}
}
