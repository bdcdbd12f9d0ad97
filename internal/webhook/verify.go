package webhook

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-github/v60/github"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// The keys of argocd-secret that hold the webhook secrets.
const (
	keyGitHub = "webhook.github.secret"
	keyGitLab = "webhook.gitlab.secret"
	keyGogs   = "webhook.gogs.secret"
)

// sender is one service's way of announcing and signing an event.
type sender struct {
	eventHeader string
	secretKey   string
	verify      func(header http.Header, body []byte, secret string) bool
}

// Gitea sends the headers of both Gogs and GitHub, so either secret serves it.
var senders = []sender{
	{eventHeader: "X-GitHub-Event", secretKey: keyGitHub, verify: gitHubSignature},
	{eventHeader: "X-Gitlab-Event", secretKey: keyGitLab, verify: gitLabToken},
	{eventHeader: "X-Gitea-Event", secretKey: keyGogs, verify: hexSignature("X-Gitea-Signature")},
	{eventHeader: "X-Gogs-Event", secretKey: keyGogs, verify: hexSignature("X-Gogs-Signature")},
}

func gitHubSignature(header http.Header, body []byte, secret string) bool {
	return github.ValidateSignature(header.Get(github.SHA256SignatureHeader), body, []byte(secret)) == nil
}

func gitLabToken(header http.Header, _ []byte, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(header.Get("X-Gitlab-Token")), []byte(secret)) == 1
}

// hexSignature checks a signature that is GitHub's without its prefix.
func hexSignature(name string) func(http.Header, []byte, string) bool {
	return func(header http.Header, body []byte, secret string) bool {
		return github.ValidateSignature("sha256="+header.Get(name), body, []byte(secret)) == nil
	}
}

// Unsigned reports whether no webhook secret is set, so that any push is accepted.
func Unsigned(s *settings.Settings) bool {
	for _, from := range senders {
		secret, err := s.WebhookSecret(from.secretKey)
		if secret != "" || err != nil {
			return false
		}
	}
	return true
}

// verify returns the type of an event that is genuine. It accepts an unsigned one only while no secret at all is set.
// Otherwise another service's header would be a way around the check.
func (h *Handler) verify(current *settings.Settings, header http.Header, body []byte) (string, error) {
	refusal := errors.New("this is not an event from GitHub, GitLab or Gitea")
	for _, from := range senders {
		eventType := header.Get(from.eventHeader)
		if eventType == "" {
			continue
		}
		if Unsigned(current) {
			return eventType, nil
		}

		secret, err := current.WebhookSecret(from.secretKey)
		if err != nil {
			h.Log.Error(err, "Cannot verify a webhook")
		}
		if secret != "" && from.verify(header, body, secret) {
			return eventType, nil
		}
		refusal = fmt.Errorf("the signature does not match key %s of Secret argocd-secret", from.secretKey)
	}
	return "", refusal
}
