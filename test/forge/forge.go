// Package forge answers on loopback as the APIs of GitHub Enterprise, GitLab and
// Gitea are documented to, for one organisation named org. Its pages hold two items.
package forge

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	// Token is the only one that is accepted.
	Token    = "forge-token"
	pageSize = 2
)

// Repository has the default branch main, unless it has no branches.
type Repository struct {
	Name, URL               string
	Branches, Paths, Labels []string
	Archived                bool
	PullRequests            []PullRequest
}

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
}

// Server serves all three APIs.
type Server struct {
	URL string

	mu    sync.Mutex
	state State
}

type object = map[string]any

// Start serves until the scope ends.
func Start(t scope.T, repositories ...Repository) *Server {
	s, mux := &Server{state: State{Repositories: repositories}}, http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request, *Repository) any{
		"/api/{v}/orgs/org/repos": s.repositories, "/api/{v}/groups/org/projects": s.repositories,
		"/api/{v}/repos/org/{repo}/branches": branches, "/api/{v}/projects/{repo}/repository/branches": branches,
		"/api/{v}/repos/org/{repo}/branches/{name...}": branch, "/api/{v}/projects/{repo}/repository/branches/{name}": branch,
		"/api/{v}/repos/org/{repo}/contents/{name...}": contents, "/api/{v}/projects/{repo}/repository/tree": tree,
		"/api/{v}/repos/org/{repo}/pulls": pullRequests, "/api/{v}/projects/{repo}/merge_requests": pullRequests,
		"/api/{v}/repos/org/{repo}/labels": func(_ *http.Request, r *Repository) any { return named(r.Labels) },
	} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, answer) })
	}
	mux.HandleFunc("POST /api/v3/app/installations/7/access_tokens", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"token": Token, "expires_at": "2999-01-01T00:00:00Z"})
	})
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

func (s *Server) serve(w http.ResponseWriter, r *http.Request, answer func(*http.Request, *Repository) any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Requests = append(s.state.Requests, r.RequestURI); s.state.Fault != nil && s.state.Fault(w, r) {
		return
	}
	if !strings.HasSuffix(r.Header.Get("Authorization")+r.Header.Get("Private-Token"), Token) {
		http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
		return
	}
	var reply any
	if r.PathValue("repo") == "" {
		reply = answer(r, nil)
	}
	for i, repository := range s.state.Repositories {
		if name := r.PathValue("repo"); name == repository.Name || name == "org/"+repository.Name || name == strconv.Itoa(i+1) {
			reply = answer(r, &repository)
		}
	}
	if list, isList := reply.([]object); isList {
		reply = paginate(w.Header(), r, list)
	}
	body, _ := json.Marshal(reply)
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(fmt.Append(body, w.Header())))
	w.Header().Set("ETag", tag)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case reply == nil:
		http.Error(w, `{"message": "Not Found"}`, http.StatusNotFound)
	case r.Header.Get("If-None-Match") == tag:
		s.state.NotModified++
		w.WriteHeader(http.StatusNotModified)
	default:
		_, _ = w.Write(body)
	}
}

func isGitHub(r *http.Request) bool { return r.PathValue("v") == "v3" }
func isGitLab(r *http.Request) bool { return r.PathValue("v") == "v4" }

func paginate(header http.Header, r *http.Request, list []object) []object {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	if header.Set("X-Total-Count", strconv.Itoa(len(list))); page*pageSize < len(list) {
		query.Set("page", strconv.Itoa(page+1))
		header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
		if isGitLab(r) {
			header.Set("X-Next-Page", query.Get("page"))
		}
	}
	return append([]object{}, list[min((page-1)*pageSize, len(list)):min(page*pageSize, len(list))]...)
}

func named(names []string) []object {
	list := []object{}
	for _, name := range names {
		list = append(list, object{"name": name})
	}
	return list
}

// SHA is a branch's commit.
func SHA(branch string) string { return fmt.Sprintf("%.20x", sha256.Sum256([]byte(branch))) }

func (s *Server) repositories(r *http.Request, _ *Repository) any {
	list := []object{}
	for i, repository := range s.state.Repositories {
		item := object{"id": i + 1, "name": repository.Name, "default_branch": "main", "archived": repository.Archived, "topics": repository.Labels}
		if ssh := "git@forge.example.com:org/" + repository.Name + ".git"; isGitLab(r) {
			item["path"], item["namespace"], item["ssh_url_to_repo"], item["http_url_to_repo"] = repository.Name, object{"full_path": "org"}, ssh, repository.URL
		} else {
			item["owner"], item["ssh_url"], item["clone_url"], item["html_url"] = object{"login": "org"}, ssh, repository.URL, repository.URL
		}
		list = append(list, item)
	}
	return list
}

func branchObject(r *http.Request, name string) object {
	if isGitHub(r) {
		return object{"name": name, "commit": object{"sha": SHA(name)}}
	}
	return object{"name": name, "commit": object{"id": SHA(name)}}
}

func branches(r *http.Request, repository *Repository) any {
	list := []object{}
	for _, name := range repository.Branches {
		list = append(list, branchObject(r, name))
	}
	return list
}

func branch(r *http.Request, repository *Repository) any {
	if !slices.Contains(repository.Branches, r.PathValue("name")) {
		return nil
	}
	return branchObject(r, r.PathValue("name"))
}

func below(repository *Repository, dir string) (names []string) {
	for _, name := range repository.Paths {
		if rest, found := strings.CutPrefix("/"+name, strings.TrimSuffix("/"+dir, "/")+"/"); found {
			names = append(names, strings.Split(rest, "/")[0])
		}
	}
	return names
}

func contents(r *http.Request, repository *Repository) any {
	if name := r.PathValue("name"); slices.Contains(repository.Paths, name) {
		return object{"type": "file", "path": name}
	} else if names := below(repository, name); len(names) > 0 {
		return named(names)
	}
	return nil
}

func tree(r *http.Request, repository *Repository) any {
	if names := below(repository, r.URL.Query().Get("path")); len(names) > 0 {
		return named(names)
	}
	return nil
}

func pullRequests(r *http.Request, repository *Repository) any {
	list := []object{}
	for _, p := range repository.PullRequests {
		if isGitLab(r) {
			list = append(list, object{
				"id": 1000 + p.Number, "iid": p.Number, "title": p.Title, "author": object{"username": "author"},
				"source_branch": p.Branch, "target_branch": "main", "sha": SHA(p.Branch), "labels": p.Labels,
			})
		} else {
			list = append(list, object{
				"number": p.Number, "title": p.Title, "user": object{"login": "author"},
				"head": object{"ref": p.Branch, "sha": SHA(p.Branch)}, "base": object{"ref": "main"}, "labels": named(p.Labels),
			})
		}
	}
	return list
}
