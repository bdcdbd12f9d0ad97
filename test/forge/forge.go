// Package forge answers on loopback as the APIs of GitHub Enterprise, GitLab, Gitea, both
// Bitbuckets and Azure DevOps are documented to, for one organisation named org. Its pages hold two items.
package forge

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"

	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	// Token is the only one that is accepted.
	Token = "forge-token"
	// User goes with it in basic authentication.
	User     = "robot"
	pageSize = 2
	notFound = `{"message": "Not Found"}`
)

// Repository has the default branch main, unless it has no branches.
type Repository struct {
	Name, URL               string
	Branches, Paths, Labels []string
	Archived                bool
	// Disabled is listed, and answers nothing else: in GitLab its repository is turned off, and in Azure DevOps all of it.
	Disabled     bool
	PullRequests []PullRequest
}

func (r Repository) sshURL() string { return "git@forge.example.com:org/" + r.Name + ".git" }

// PullRequest is an open one, into main.
type PullRequest struct {
	Number        int
	Title, Branch string
	Labels        []string
}

// State is what the server knows and does.
type State struct {
	Repositories []Repository
	// Fault answers in the server's place if it reports true.
	Fault func(http.ResponseWriter, *http.Request) bool
	// Requests holds each request's URI, and NotModified counts those that an ETag answered.
	Requests    []string
	NotModified int
	// AppTokens counts those that the GitHub App's installation 7 has been given.
	AppTokens int
}

// Server serves all the APIs.
type Server struct {
	URL string

	mu    sync.Mutex
	state State
}

type object = map[string]any

// handler gives the reply to a request, or nil for 404. The repository is nil if the path names none.
type handler func(*http.Request, *Repository) any

// failure is a reply with a status of its own. The body may be nil.
type failure struct {
	status int
	body   object
}

// Start serves until the scope ends.
func Start(t scope.T, repositories ...Repository) *Server {
	s := &Server{state: State{Repositories: repositories}}
	mux := http.NewServeMux()
	routes := map[string]handler{
		// GitHub and Gitea share these paths.
		"/api/{v}/orgs/org/repos":                      s.repositories,
		"/api/{v}/repos/org/{repo}/branches":           branches,
		"/api/{v}/repos/org/{repo}/branches/{name...}": branch,
		"/api/{v}/repos/org/{repo}/contents/{name...}": contents,
		"/api/{v}/repos/org/{repo}/pulls":              pullRequests,
		"/api/{v}/repos/org/{repo}/labels":             labels,

		// These are GitLab's.
		"/api/{v}/groups/org/projects":                        s.repositories,
		"/api/{v}/projects/{repo}/repository/branches":        branches,
		"/api/{v}/projects/{repo}/repository/branches/{name}": branch,
		"/api/{v}/projects/{repo}/repository/tree":            tree,
		"/api/{v}/projects/{repo}/merge_requests":             pullRequests,
	}
	maps.Copy(routes, s.enterpriseRoutes())
	for pattern, answer := range routes {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, answer) })
	}
	mux.HandleFunc("POST /api/v3/app/installations/7/access_tokens", func(w http.ResponseWriter, _ *http.Request) {
		s.With(func(state *State) { state.AppTokens++ })
		_ = json.NewEncoder(w).Encode(object{"token": Token, "expires_at": "2999-01-01T00:00:00Z"})
	})
	// The App is installed for org as for a user, which is the second place to look.
	mux.HandleFunc("GET /api/v3/users/org/installation", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"id": 7})
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, notFound, http.StatusNotFound) })

	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// With gives a function the state, to read or change.
func (s *Server) With(use func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.state)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, answer handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Requests = append(s.state.Requests, r.RequestURI)
	if s.state.Fault != nil && s.state.Fault(w, r) {
		return
	}
	if !isAuthorized(r) {
		http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
		return
	}

	var reply any
	name := r.PathValue("repo")
	if name == "" {
		reply = answer(r, nil)
	}
	for i, repository := range s.state.Repositories {
		isNamed := name == repository.Name || name == "org/"+repository.Name || name == strconv.Itoa(i+1)
		if isNamed && !repository.Disabled {
			reply = answer(r, &repository)
		}
	}
	if list, isList := reply.([]object); isList {
		reply = paginate(w.Header(), r, list)
		if len(list) == 0 && isGitea(r) && strings.HasSuffix(r.URL.Path, "/branches") {
			reply = json.RawMessage("null")
		}
	}
	if failed, isFailure := reply.(failure); isFailure {
		w.WriteHeader(failed.status)
		_ = json.NewEncoder(w).Encode(failed.body)
		return
	}

	body, _ := json.Marshal(reply)
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(fmt.Append(body, w.Header())))
	w.Header().Set("ETag", tag)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case reply == nil:
		http.Error(w, notFound, http.StatusNotFound)
	case r.Header.Get("If-None-Match") == tag:
		s.state.NotModified++
		w.WriteHeader(http.StatusNotModified)
	default:
		_, _ = w.Write(body)
	}
}

// isAuthorized takes the token as the password of User, and in Azure DevOps only as a password, of anyone.
func isAuthorized(r *http.Request) bool {
	user, password, isBasic := r.BasicAuth()
	if strings.Contains(r.URL.Path, "/_apis/") {
		return password == Token && r.URL.Query().Has("api-version")
	}
	if isBasic {
		return user == User && password == Token
	}
	return strings.HasSuffix(r.Header.Get("Authorization")+r.Header.Get("Private-Token"), Token)
}

func isGitea(r *http.Request) bool  { return r.PathValue("v") == "v1" }
func isGitHub(r *http.Request) bool { return r.PathValue("v") == "v3" }
func isGitLab(r *http.Request) bool { return r.PathValue("v") == "v4" }

func paginate(header http.Header, r *http.Request, list []object) []object {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	start := min((page-1)*pageSize, len(list))
	end := min(page*pageSize, len(list))

	header.Set("X-Total-Count", strconv.Itoa(len(list)))
	if end < len(list) {
		query.Set("page", strconv.Itoa(page+1))
		header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
		if isGitLab(r) {
			header.Set("X-Next-Page", query.Get("page"))
		}
	}
	return append([]object{}, list[start:end]...)
}
