// Package webhook turns a verified push or pull request event from GitHub, GitLab or Gitea into a
// refresh of that repository. It believes nothing in the payload but the
// repository's name: what changed is learned from the repository itself.
package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-logr/logr"
	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Path is where pushes are sent.
const Path = "/api/webhook"

var (
	pushEvents        = []string{"push", "create", "delete", "Push Hook", "Tag Push Hook", "System Hook"}
	pullRequestEvents = []string{"pull_request", "pull_request_sync", "pull_request_label", "Merge Request Hook"}
)

// Event says that a repository has changed.
type Event struct {
	// URLs are the repository's web and clone addresses.
	URLs []string
	// Names are what its API calls it: owner/name, or GitLab's path and ID.
	Names []string
}

// Handler serves Path.
type Handler struct {
	Settings func() *settings.Settings
	Deliver  func(context.Context, Event) error
	Log      logr.Logger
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

	event, err := h.readEvent(current, r.Header, body)
	if err != nil {
		h.Log.Info("Refused a webhook", "reason", err.Error())
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if event != nil {
		if err := h.Deliver(r.Context(), *event); err != nil {
			h.Log.Error(err, "Cannot pass a webhook to the leader")
			http.Error(w, "this replica cannot reach the leader", http.StatusServiceUnavailable)
			return
		}
	}
	// The reply is the same either way, so that it does not tell which repositories are in use.
	_, _ = fmt.Fprintln(w, "accepted")
}

// readEvent returns nil for a genuine event that changes no repository, such as a ping.
func (h *Handler) readEvent(current *settings.Settings, header http.Header, body []byte) (*Event, error) {
	eventType, err := h.verify(current, header, body)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(pushEvents, eventType) && !slices.Contains(pullRequestEvents, eventType) {
		return nil, nil
	}
	return parsePayload(header, body)
}

func parsePayload(header http.Header, body []byte) (*Event, error) {
	if header.Get("Content-Type") == "application/x-www-form-urlencoded" && !json.Valid(body) {
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var payload struct {
		Repository repository `json:"repository"`
		Project    repository `json:"project"`
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(body, &payload); err != nil {
		return nil, errors.New("the payload is not the JSON of an event")
	}

	repo := payload.Repository
	project := payload.Project
	urls := []string{
		repo.HTMLURL,
		repo.CloneURL,
		repo.SSHURL,
		project.WebURL,
		cmp.Or(project.GitHTTPURL, repo.GitHTTPURL),
		cmp.Or(project.GitSSHURL, repo.GitSSHURL),
	}
	urls = slices.DeleteFunc(urls, func(u string) bool { return u == "" })
	if len(urls) == 0 {
		return nil, errors.New("the payload names no repository")
	}
	return &Event{URLs: urls, Names: []string{repo.FullName, project.Path, fmt.Sprint(project.ID)}}, nil
}

// repository has the fields of GitHub's and Gitea's repository, and of GitLab's project.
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
