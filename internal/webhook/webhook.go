// Package webhook turns a verified push or pull request event from GitHub, GitLab or Gitea into a
// refresh of that repository. It believes nothing in the payload but the
// repository's name: what changed is learned from the repository itself.
package webhook

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-logr/logr"
	"github.com/google/go-github/v60/github"
	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Path is where pushes are sent.
const Path = "/api/webhook"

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

var (
	pushEvents        = []string{"push", "create", "delete", "Push Hook", "Tag Push Hook", "System Hook"}
	pullRequestEvents = []string{"pull_request", "pull_request_sync", "pull_request_label", "Merge Request Hook"}
)

// Gitea sends the headers of both Gogs and GitHub, so either secret serves it.
var senders = []sender{
	{"X-GitHub-Event", keyGitHub, func(h http.Header, body []byte, secret string) bool {
		return github.ValidateSignature(h.Get(github.SHA256SignatureHeader), body, []byte(secret)) == nil
	}},
	{"X-Gitlab-Event", keyGitLab, func(h http.Header, _ []byte, secret string) bool {
		return subtle.ConstantTimeCompare([]byte(h.Get("X-Gitlab-Token")), []byte(secret)) == 1
	}},
	{"X-Gitea-Event", keyGogs, hexSignature("X-Gitea-Signature")},
	{"X-Gogs-Event", keyGogs, hexSignature("X-Gogs-Signature")},
}

func hexSignature(name string) func(http.Header, []byte, string) bool {
	return func(h http.Header, body []byte, secret string) bool {
		return github.ValidateSignature("sha256="+h.Get(name), body, []byte(secret)) == nil
	}
}

// Event says that a repository has changed.
type Event struct {
	// URLs and Names are all that it goes by.
	URLs, Names []string
}

// Handler serves Path.
type Handler struct {
	Settings func() *settings.Settings
	Deliver  func(context.Context, Event) error
	Log      logr.Logger
}

// Unsigned reports whether no webhook secret is set, so that any push is accepted.
func Unsigned(s *settings.Settings) bool {
	return !slices.ContainsFunc(senders, func(from sender) bool {
		secret, err := s.WebhookSecret(from.secretKey)
		return secret != "" || err != nil
	})
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "send webhooks with POST", http.StatusMethodNotAllowed)
		return
	}
	current := h.Settings()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, current.Config.MaxWebhookBytes))
	if err != nil {
		http.Error(w, "the body is cut short, or exceeds webhook.maxPayloadSizeMB in argocd-cm", http.StatusBadRequest)
		return
	}
	event, err := h.verify(current, r.Header, body)
	var urls, names []string
	if err == nil && slices.Contains(slices.Concat(pushEvents, pullRequestEvents), event) {
		urls, names, err = repositoryOf(r.Header, body)
	}
	if err != nil {
		h.Log.Info("Refused a webhook", "reason", err.Error())
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// The reply is the same either way, so that it does not tell which repositories are in use.
	if len(urls) > 0 {
		if err := h.Deliver(r.Context(), Event{urls, names}); err != nil {
			h.Log.Error(err, "Cannot pass a webhook to the leader")
			http.Error(w, "this replica cannot reach the leader", http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = fmt.Fprintln(w, "accepted")
}

// verify accepts an unsigned event only while no secret at all is set. Otherwise
// another service's header would be a way around the check.
func (h *Handler) verify(current *settings.Settings, header http.Header, body []byte) (event string, err error) {
	err = errors.New("this is not an event from GitHub, GitLab or Gitea")
	for _, from := range senders {
		event := header.Get(from.eventHeader)
		if event == "" {
			continue
		}
		secret, secretErr := current.WebhookSecret(from.secretKey)
		if secretErr != nil {
			h.Log.Error(secretErr, "Cannot verify a webhook")
		}
		if Unsigned(current) || (secret != "" && from.verify(header, body, secret)) {
			return event, nil
		}
		err = fmt.Errorf("the signature does not match key %s of Secret argocd-secret", from.secretKey)
	}
	return "", err
}

// repositoryOf gives the URLs and the names of the repository that an event is about.
func repositoryOf(header http.Header, body []byte) (urls, names []string, err error) {
	if header.Get("Content-Type") == "application/x-www-form-urlencoded" && !json.Valid(body) {
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var payload struct {
		Repository repository `json:"repository"`
		Project    repository `json:"project"`
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(body, &payload); err != nil {
		return nil, nil, errors.New("the payload is not the JSON of an event")
	}
	r, p := payload.Repository, payload.Project
	urls = []string{r.HTMLURL, r.CloneURL, r.SSHURL, p.WebURL, cmp.Or(p.GitHTTPURL, r.GitHTTPURL), cmp.Or(p.GitSSHURL, r.GitSSHURL)}
	if urls = slices.DeleteFunc(urls, func(u string) bool { return u == "" }); len(urls) == 0 {
		return nil, nil, errors.New("the payload names no repository")
	}
	return urls, []string{r.FullName, p.Path, fmt.Sprint(p.ID)}, nil
}

type repository struct {
	ID         any    `json:"id"`
	FullName   string `json:"full_name"`
	Path       string `json:"path_with_namespace"`
	HTMLURL    string `json:"html_url"`
	CloneURL   string `json:"clone_url"`
	SSHURL     string `json:"ssh_url"`
	WebURL     string `json:"web_url"`
	GitHTTPURL string `json:"git_http_url"`
	GitSSHURL  string `json:"git_ssh_url"`
}
