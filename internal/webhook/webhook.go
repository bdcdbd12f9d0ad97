// Package webhook turns a verified push or pull request event from a git host into a
// refresh of that repository. It believes nothing in the payload but the
// repository's name: what changed is learned from the repository itself.
package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-logr/logr"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Path is where pushes are sent.
const Path = "/api/webhook"

// Event says that a repository has changed.
type Event struct {
	// URLs are the repository's web and clone addresses.
	URLs []string
	// Names are what its API calls it: owner/name, project/name, or GitLab's path and ID.
	Names []string
}

// Handler serves Path.
type Handler struct {
	Settings func() *settings.Settings
	Deliver  func(Event)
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
		h.Deliver(*event)
	}
	// The reply is the same either way, so that it does not tell which repositories are in use.
	_, _ = fmt.Fprintln(w, "accepted")
}

// readEvent returns nil for a genuine event that changes no repository, such as a ping.
func (h *Handler) readEvent(current *settings.Settings, header http.Header, body []byte) (*Event, error) {
	// Bitbucket Server tests a connection without signing.
	if header.Get(bitbucketEventHeader) == "diagnostics:ping" {
		return nil, nil
	}
	from, err := h.verify(current, header, body)
	if err != nil {
		return nil, err
	}
	event, err := from.read(header.Get(from.eventHeader), unwrapForm(header, body))
	if event == nil || err != nil {
		return nil, err
	}
	event.URLs = slices.DeleteFunc(event.URLs, func(u string) bool { return u == "" })
	if len(event.URLs) == 0 {
		return nil, errors.New("the payload names no repository")
	}
	return event, nil
}

func unwrapForm(header http.Header, body []byte) []byte {
	if header.Get("Content-Type") != "application/x-www-form-urlencoded" || json.Valid(body) {
		return body
	}
	form, _ := url.ParseQuery(string(body))
	return []byte(form.Get("payload"))
}
