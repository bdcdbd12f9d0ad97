package commitstatus

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/flotilla-cd/flotilla/internal/retryafter"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 4 << 10
	// maxDescription is GitHub's limit, which is the lowest.
	maxDescription = 140
)

// dialect is one kind of host's API, at the address that it would have for one repository.
type dialect struct {
	name string
	// statuses is the address to which a commit's hash is added.
	statuses string
	states   map[State]string
	// permission is what a token needs there.
	permission string
}

const (
	gitHub = "GitHub"
	gitLab = "GitLab"
	gitea  = "Gitea"
)

// dialectsOf lists what a repository's host may be. Nothing in the address of a company's own server tells which.
func dialectsOf(host *source.HostAccess) []dialect {
	home := host.Repository
	origin := home.Scheme + "://" + home.Host
	fullName := strings.TrimSuffix(strings.Trim(home.Path, "/"), ".git")
	// Gitea may be served under a prefix, and has no subgroups.
	prefix := strings.TrimSuffix(path.Dir(path.Dir("/"+fullName)), "/")

	asGitHub := func(api string) dialect {
		states := map[State]string{Pending: "pending", Success: "success", Failure: "failure", Overtaken: "error"}
		return dialect{gitHub, api + "/repos/" + escapePath(fullName) + "/statuses/", states, "write access to commit statuses"}
	}
	asGitLab := dialect{
		gitLab, origin + "/api/v4/projects/" + url.PathEscape(fullName) + "/statuses/",
		map[State]string{Pending: "pending", Success: "success", Failure: "failed", Overtaken: "canceled"}, "the scope api",
	}
	asGitea := dialect{
		gitea, origin + escapePath(prefix+"/api/v1/repos"+strings.TrimPrefix("/"+fullName, prefix)) + "/statuses/",
		map[State]string{Pending: "pending", Success: "success", Failure: "failure", Overtaken: "warning"}, "the scope write:repository",
	}

	name := strings.ToLower(home.Host)
	switch {
	case host.GitHubAPI != "":
		return []dialect{asGitHub(strings.TrimRight(host.GitHubAPI, "/"))}
	case name == "github.com" || strings.HasSuffix(name, ".ghe.com"):
		return []dialect{asGitHub("https://api." + name)}
	case name == "gitlab.com":
		return []dialect{asGitLab}
	}
	return []dialect{asGitea, asGitLab, asGitHub(origin + "/api/v3")}
}

func escapePath(plain string) string { return (&url.URL{Path: plain}).EscapedPath() }

// host posts to one repository. One goroutine uses it.
type host struct {
	access *source.HostAccess
	// dialects shrinks to one once the host has accepted a status.
	dialects []dialect
}

// refusal is a reply other than a success.
type refusal struct {
	dialect    dialect
	code       int
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("%s's API answered %d %s", r.dialect.name, r.code, http.StatusText(r.code))
	if r.message != "" {
		text += " (" + r.message + ")"
	}
	switch r.code {
	case http.StatusUnauthorized:
		text += ": correct the token in the repository's Secret"
	case http.StatusForbidden, http.StatusNotFound:
		text += ": the repository's token needs " + r.dialect.permission
	}
	return text
}

// isAboutHost is true of a refusal that any other status would get too.
func (r *refusal) isAboutHost() bool {
	return r.retryAfter > 0 || r.code == http.StatusTooManyRequests || r.code >= http.StatusInternalServerError
}

func (r *refusal) isAboutToken() bool {
	return r.code == http.StatusUnauthorized || r.code == http.StatusForbidden
}

// post tries each dialect in turn, and keeps the one that works.
func (h *host) post(ctx context.Context, commit, name string, status Status) error {
	var telling *refusal
	for _, d := range h.dialects {
		err := h.postAs(ctx, d, commit, name, status)
		if err == nil {
			h.dialects = []dialect{d}
			return nil
		}
		refused, isRefusal := errors.AsType[*refusal](err)
		if !isRefusal || refused.isAboutHost() || len(h.dialects) == 1 {
			return err
		}
		if telling == nil && (refused.isAboutToken() || refused.code == http.StatusUnprocessableEntity) {
			telling = refused
		}
	}
	if telling != nil {
		return telling
	}
	return errNoAPI
}

var errNoAPI = errors.New("its host has the API of neither GitHub, GitLab nor Gitea, or the repository's token may not write statuses")

func (h *host) postAs(ctx context.Context, d dialect, commit, name string, status Status) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// GitLab takes context as another word for name.
	body, err := json.Marshal(struct {
		State       string `json:"state"`
		Context     string `json:"context"`
		Description string `json:"description"`
	}{d.states[status.State], name, oneShortLine(status.Description)})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.statuses+commit, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if err := h.access.Authorize(request); err != nil {
		return err
	}
	// Only Gitea takes a user's password. The others want the token alone.
	if _, token, isBasic := request.BasicAuth(); isBasic && d.name != gitea {
		request.Header.Set("Authorization", "Bearer "+token)
	}

	client := &http.Client{Transport: h.access.Transport, CheckRedirect: followOnlyAMove}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	refused := &refusal{dialect: d, code: response.StatusCode, message: messageIn(response.Body), retryAfter: retryafter.Of(response.Header)}
	// GitLab refuses a status that is pending already.
	if d.name == gitLab && refused.code == http.StatusBadRequest && strings.Contains(refused.message, "Cannot transition status") {
		return nil
	}
	return refused
}

// followOnlyAMove follows a repository that was renamed. Any other redirect, as to a login page, would look like a success.
func followOnlyAMove(next *http.Request, before []*http.Request) error {
	first := before[0].URL
	if next.Method != http.MethodPost || next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(before) > 2 {
		return http.ErrUseLastResponse
	}
	return nil
}

func messageIn(body io.Reader) string {
	var reply struct {
		Message string `json:"message"`
	}
	_ = json.NewDecoder(io.LimitReader(body, maxReplyBytes)).Decode(&reply) // A page of HTML has no message.
	return oneShortLine(reply.Message)
}

// oneShortLine also replaces characters of four bytes, which GitHub refuses.
func oneShortLine(text string) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	for i, r := range line {
		if r > 0xFFFF || unicode.IsControl(r) {
			line[i] = '?'
		}
	}
	if len(line) > maxDescription {
		line = append(line[:maxDescription-1], '…')
	}
	return string(line)
}
