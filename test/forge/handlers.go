package forge

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func labels(_ *http.Request, repository *Repository) any { return named(repository.Labels) }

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
		item := object{
			"id":             i + 1,
			"name":           repository.Name,
			"default_branch": "main",
			"archived":       repository.Archived,
			"topics":         repository.Labels,
		}
		ssh := repository.sshURL()
		if isGitLab(r) {
			// The parameter selects one kind. Only its absence gives both.
			if archived := r.URL.Query().Get("archived"); archived != "" && archived != fmt.Sprint(repository.Archived) {
				continue
			}
			if repository.Disabled {
				delete(item, "default_branch")
			}
			item["path"] = repository.Name
			item["namespace"] = object{"full_path": "org"}
			item["ssh_url_to_repo"] = ssh
			item["http_url_to_repo"] = repository.URL
		} else {
			item["owner"] = object{"login": "org"}
			item["ssh_url"] = ssh
			item["clone_url"] = repository.URL
			item["html_url"] = repository.URL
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

// below lists the entries of a folder.
func below(repository *Repository, dir string) (names []string) {
	prefix := strings.TrimSuffix("/"+dir, "/") + "/"
	for _, name := range repository.Paths {
		if rest, found := strings.CutPrefix("/"+name, prefix); found {
			names = append(names, strings.Split(rest, "/")[0])
		}
	}
	return names
}

func contents(r *http.Request, repository *Repository) any {
	name := r.PathValue("name")
	if slices.Contains(repository.Paths, name) {
		return object{"type": "file", "path": name}
	}
	if names := below(repository, name); len(names) > 0 {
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
			if !hasGitLabLabels(p, r.URL.Query().Get("labels")) {
				continue
			}
			list = append(list, object{
				"id":            1000 + p.Number,
				"iid":           p.Number,
				"title":         p.Title,
				"author":        object{"username": "author"},
				"source_branch": p.Branch,
				"target_branch": "main",
				"sha":           SHA(p.Branch),
				"labels":        p.Labels,
			})
		} else {
			list = append(list, object{
				"number": p.Number,
				"title":  p.Title,
				"user":   object{"login": "author"},
				"head":   object{"ref": p.Branch, "sha": SHA(p.Branch)},
				"base":   object{"ref": "main"},
				"labels": named(p.Labels),
			})
		}
	}
	return list
}

func hasGitLabLabels(p PullRequest, wanted string) bool {
	switch strings.ToLower(wanted) {
	case "":
		return true
	case "none":
		return len(p.Labels) == 0
	case "any":
		return len(p.Labels) > 0
	}
	return !slices.ContainsFunc(strings.Split(wanted, ","), func(label string) bool { return !slices.Contains(p.Labels, label) })
}
