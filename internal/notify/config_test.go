package notify

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/argoproj/notifications-engine/pkg/services"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestOnlyTheControlPlaneMayNameASlackServer(t *testing.T) {
	given := settings.Notifications{Data: map[string]string{
		"service.slack":     "token: t",
		"service.slack.own": "{token: t, apiURL: 'https://chat.example.com/'}",
	}}
	assert.Empty(t, Parse(given, "").Problems)
	problems := Parse(given, "team").Problems
	assert.Len(t, problems, 1)
	assert.ErrorContains(t, problems["service.slack.own"], "apiURL")
}

func TestReplyThatQuotesASecretShowsNoPartOfIt(t *testing.T) {
	const secret = "s3cr3t-0123456789-0123456789"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat(".", 180)+secret, http.StatusNotFound)
	}))
	defer server.Close()
	config := Parse(settings.Notifications{
		Data:    map[string]string{"service.webhook.hook": "url: " + server.URL + "/$path"},
		Secrets: map[string]string{"path": secret + "\n"},
	}, "")

	err := config.send(config.services["hook"], &services.Notification{}, "", &replies{})
	require.ErrorContains(t, err, "404")
	assert.NotContains(t, err.Error(), "s3cr3t")
}
