package forge

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// In these APIs the organisation is org too, and Azure's project is "My Project".
func (s *Server) enterpriseRoutes() map[string]handler {
	const (
		cloud  = "/2.0/repositories/org"
		server = "/rest/api/1.0/projects/org/repos"
		azure  = "/org/My%20Project/_apis/git/repositories"
	)
	return map[string]handler{
		cloud:                           s.bitbucketRepositories,
		cloud + "/{repo}/refs/branches": bitbucketBranches,
		cloud + "/{repo}/refs/branches/{name...}": bitbucketBranch,
		cloud + "/{repo}/src/{commit}/{name...}":  pathType,
		cloud + "/{repo}/pullrequests":            bitbucketPullRequests,

		server:                              s.serverRepositories,
		server + "/{repo}/branches":         serverBranches,
		server + "/{repo}/branches/default": serverDefaultBranch,
		server + "/{repo}/browse/{name...}": pathType,
		server + "/{repo}/pull-requests":    serverPullRequests,

		azure:                          s.azureRepositories,
		azure + "/{repo}/refs":         azureRefs,
		azure + "/{repo}/items":        azureItem,
		azure + "/{repo}/pullrequests": azurePullRequests,
	}
}

// window is the page that starts at the query's offset. next is zero after the last.
func window(r *http.Request, offset string, list []object) (page []object, next int) {
	start, _ := strconv.Atoi(r.URL.Query().Get(offset))
	start = min(start, len(list))
	end := min(start+pageSize, len(list))
	if end < len(list) {
		next = end
	}
	return append([]object{}, list[start:end]...), next
}

func each[T any](items []T, convert func(T) object) []object {
	list := []object{}
	for _, item := range items {
		list = append(list, convert(item))
	}
	return list
}

func hasPath(repository *Repository, name string) bool {
	return slices.Contains(repository.Paths, name) || len(below(repository, name)) > 0
}

func pathType(r *http.Request, repository *Repository) any {
	if !hasPath(repository, r.PathValue("name")) {
		return nil
	}
	return object{"type": "FILE"}
}

func cloneLinks(repository Repository, overHTTP string) object {
	return object{"clone": []object{{"name": overHTTP, "href": repository.URL}, {"name": "ssh", "href": repository.sshURL()}}}
}

func bitbucketPage(r *http.Request, list []object) any {
	values, next := window(r, "cursor", list)
	page := object{"values": values, "pagelen": pageSize}
	if next > 0 {
		page["next"] = fmt.Sprintf("http://%s%s?cursor=%d", r.Host, r.URL.EscapedPath(), next)
	}
	return page
}

func (s *Server) bitbucketRepositories(r *http.Request, _ *Repository) any {
	return bitbucketPage(r, each(s.state.Repositories, func(repository Repository) object {
		item := object{"uuid": "{" + repository.Name + "}", "slug": repository.Name, "links": cloneLinks(repository, "https"), "mainbranch": nil}
		if len(repository.Branches) > 0 {
			item["mainbranch"] = object{"name": "main"}
		}
		return item
	}))
}

func bitbucketRef(name string) object {
	return object{"name": name, "target": object{"hash": SHA(name)}}
}

func bitbucketBranches(r *http.Request, repository *Repository) any {
	return bitbucketPage(r, each(repository.Branches, bitbucketRef))
}

func bitbucketBranch(r *http.Request, repository *Repository) any {
	if !slices.Contains(repository.Branches, r.PathValue("name")) {
		return nil
	}
	return bitbucketRef(r.PathValue("name"))
}

func bitbucketPullRequests(r *http.Request, repository *Repository) any {
	if length, _ := strconv.Atoi(r.URL.Query().Get("pagelen")); length > 50 {
		return failure{status: http.StatusBadRequest, body: object{"error": object{"message": "Invalid pagelen"}}}
	}
	return bitbucketPage(r, each(repository.PullRequests, func(p PullRequest) object {
		return object{
			"id":          p.Number,
			"title":       p.Title,
			"author":      object{"nickname": "author"},
			"source":      object{"branch": object{"name": p.Branch}, "commit": object{"hash": SHA(p.Branch)[:12]}},
			"destination": object{"branch": object{"name": "main"}},
		}
	}))
}

func serverPage(r *http.Request, list []object) any {
	values, next := window(r, "start", list)
	page := object{"values": values, "isLastPage": next == 0}
	if next > 0 {
		page["nextPageStart"] = next
	}
	return page
}

// serverRepositories gives names that differ from the slugs, which are what the other routes take.
func (s *Server) serverRepositories(r *http.Request, _ *Repository) any {
	id := 0
	return serverPage(r, each(s.state.Repositories, func(repository Repository) object {
		id++
		return object{
			"id":      id,
			"slug":    repository.Name,
			"name":    "The " + repository.Name,
			"project": object{"key": "org"},
			"links":   cloneLinks(repository, "http"),
		}
	}))
}

func serverRef(name string) object {
	return object{"id": "refs/heads/" + name, "displayId": name, "latestCommit": SHA(name), "isDefault": name == "main"}
}

func serverBranches(r *http.Request, repository *Repository) any {
	return serverPage(r, each(repository.Branches, serverRef))
}

func serverDefaultBranch(_ *http.Request, repository *Repository) any {
	if len(repository.Branches) == 0 {
		return failure{status: http.StatusNoContent}
	}
	return serverRef("main")
}

func serverPullRequests(r *http.Request, repository *Repository) any {
	return serverPage(r, each(repository.PullRequests, func(p PullRequest) object {
		return object{
			"id":      p.Number,
			"title":   p.Title,
			"author":  object{"user": object{"name": "author"}},
			"fromRef": serverRef(p.Branch),
			"toRef":   serverRef("main"),
		}
	}))
}

func (s *Server) azureRepositories(*http.Request, *Repository) any {
	return object{"value": each(s.state.Repositories, func(repository Repository) object {
		item := object{"id": "id-of-" + repository.Name, "name": repository.Name, "remoteUrl": repository.URL, "isDisabled": repository.Disabled}
		if len(repository.Branches) > 0 {
			item["defaultBranch"] = "refs/heads/main"
		}
		return item
	})}
}

func azureRefs(r *http.Request, repository *Repository) any {
	list := []object{}
	for _, name := range repository.Branches {
		if strings.HasPrefix("heads/"+name, r.URL.Query().Get("filter")) {
			list = append(list, object{"name": "refs/heads/" + name, "objectId": SHA(name)})
		}
	}
	return object{"value": list}
}

func azureItem(r *http.Request, repository *Repository) any {
	if !hasPath(repository, strings.TrimPrefix(r.URL.Query().Get("path"), "/")) {
		return failure{status: http.StatusNotFound, body: object{"typeKey": "GitItemNotFoundException"}}
	}
	return object{"path": r.URL.Query().Get("path")}
}

func azurePullRequests(r *http.Request, repository *Repository) any {
	page, _ := window(r, "$skip", each(repository.PullRequests, func(p PullRequest) object {
		return object{
			"pullRequestId":         p.Number,
			"title":                 p.Title,
			"createdBy":             object{"uniqueName": "author@example.com"},
			"sourceRefName":         "refs/heads/" + p.Branch,
			"targetRefName":         "refs/heads/main",
			"lastMergeSourceCommit": object{"commitId": SHA(p.Branch)},
			"labels":                named(p.Labels),
		}
	}))
	return object{"value": page}
}
