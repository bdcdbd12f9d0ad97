package webhook

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v60/github"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

const bitbucketEventHeader = "X-Event-Key"

// sender is one service's way of announcing and signing an event.
type sender struct {
	eventHeader string
	// secretKeys are those of argocd-secret, and verify gets their values.
	secretKeys []string
	verify     func(header http.Header, body []byte, secrets []string) bool
	read       func(eventType string, body []byte) (*Event, error)
}

// Gitea sends the headers of both Gogs and GitHub, so either secret serves it.
// Bitbucket Cloud can sign as Bitbucket Server does, so that secret serves it too.
var senders = []sender{
	{"X-GitHub-Event", []string{"webhook.github.secret"}, signature(github.SHA256SignatureHeader, ""), readGitHubLike},
	{"X-Gitlab-Event", []string{"webhook.gitlab.secret"}, gitLabToken, readGitHubLike},
	{"X-Gitea-Event", []string{"webhook.gogs.secret"}, signature("X-Gitea-Signature", "sha256="), readGitHubLike},
	{"X-Gogs-Event", []string{"webhook.gogs.secret"}, signature("X-Gogs-Signature", "sha256="), readGitHubLike},
	{bitbucketEventHeader, []string{"webhook.bitbucket.uuid"}, bitbucketUUID, readBitbucket},
	{bitbucketEventHeader, []string{"webhook.bitbucketserver.secret"}, signature("X-Hub-Signature", ""), readBitbucket},
	{"X-Vss-Activityid", []string{"webhook.azuredevops.username", "webhook.azuredevops.password"}, basicAuth, readAzureDevOps},
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// signature checks a header that, with the prefix before it, has the form of GitHub's.
func signature(name, prefix string) func(http.Header, []byte, []string) bool {
	return func(header http.Header, body []byte, secrets []string) bool {
		return github.ValidateSignature(prefix+header.Get(name), body, []byte(secrets[0])) == nil
	}
}

func gitLabToken(header http.Header, _ []byte, secrets []string) bool {
	return equal(header.Get("X-Gitlab-Token"), secrets[0])
}

// bitbucketUUID ignores the braces, with which Bitbucket shows a UUID and without which it sends one.
func bitbucketUUID(header http.Header, _ []byte, secrets []string) bool {
	sent := strings.Trim(header.Get("X-Hook-UUID"), "{}")
	return sent != "" && equal(sent, strings.Trim(secrets[0], "{}"))
}

func basicAuth(header http.Header, _ []byte, secrets []string) bool {
	user, password, _ := (&http.Request{Header: header}).BasicAuth()
	return equal(user+":"+password, secrets[0]+":"+secrets[1])
}

// secrets returns nil if none of the sender's keys is set.
func (from sender) secrets(s *settings.Settings) ([]string, error) {
	values := make([]string, len(from.secretKeys))
	for i, key := range from.secretKeys {
		value, err := s.WebhookSecret(key)
		if err != nil {
			return nil, err
		}
		values[i] = value
	}
	if strings.Join(values, "") == "" {
		return nil, nil
	}
	return values, nil
}

// Unsigned reports whether no webhook secret is set, so that any push is accepted.
func Unsigned(s *settings.Settings) bool {
	return !slices.ContainsFunc(senders, func(from sender) bool {
		secrets, err := from.secrets(s)
		return secrets != nil || err != nil
	})
}

// verify returns the sender of an event that is genuine. It accepts an unsigned one only while no secret at all is set.
// Otherwise another service's header would be a way around the check.
func (h *Handler) verify(current *settings.Settings, header http.Header, body []byte) (sender, error) {
	var tried []string
	for _, from := range senders {
		if header.Get(from.eventHeader) == "" {
			continue
		}
		if Unsigned(current) {
			return from, nil
		}

		secrets, err := from.secrets(current)
		if err != nil {
			h.Log.Error(err, "Cannot verify a webhook")
		}
		if secrets != nil && from.verify(header, body, secrets) {
			return from, nil
		}
		tried = append(tried, strings.Join(from.secretKeys, " and "))
	}
	if tried == nil {
		return sender{}, errors.New("this is not an event from GitHub, GitLab, Gitea, Bitbucket or Azure DevOps")
	}
	return sender{}, fmt.Errorf("the signature does not match key %s of Secret argocd-secret", strings.Join(slices.Compact(tried), " or "))
}
