package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

// Each reader takes the value of its sender's event header. It returns nil for an event that changes no repository.

func decode(body []byte, into any) error {
	if err := kjson.UnmarshalCaseSensitivePreserveInts(body, into); err != nil {
		return errors.New("the payload is not the JSON of an event")
	}
	return nil
}

var gitHubLikeEvents = []string{
	"push", "create", "delete", "Push Hook", "Tag Push Hook", "System Hook",
	"pull_request", "pull_request_sync", "pull_request_label", "Merge Request Hook",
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

// readGitHubLike is for GitHub, GitLab, Gitea and Gogs.
func readGitHubLike(eventType string, body []byte) (*Event, error) {
	if !slices.Contains(gitHubLikeEvents, eventType) {
		return nil, nil
	}
	var payload struct {
		Repository repository `json:"repository"`
		Project    repository `json:"project"`
	}
	if err := decode(body, &payload); err != nil {
		return nil, err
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
	return &Event{URLs: urls, Names: []string{repo.FullName, project.Path, fmt.Sprint(project.ID)}}, nil
}

type link struct {
	Href string `json:"href"`
}

// bitbucketRepository has the fields of Bitbucket Cloud's repository, and of Bitbucket Server's.
type bitbucketRepository struct {
	FullName string `json:"full_name"`
	Slug     string `json:"slug"`
	Project  struct {
		Key string `json:"key"`
	} `json:"project"`
	Links struct {
		HTML  link   `json:"html"`
		Clone []link `json:"clone"`
	} `json:"links"`
}

func readBitbucket(eventType string, body []byte) (*Event, error) {
	isPush := eventType == "repo:push" || eventType == "repo:refs_changed" || eventType == "mirror:repo_synchronized"
	isPullRequest := strings.HasPrefix(eventType, "pullrequest:") || strings.HasPrefix(eventType, "pr:")
	if !isPush && !isPullRequest {
		return nil, nil
	}
	var payload struct {
		Repository  *bitbucketRepository `json:"repository"`
		PullRequest struct {
			ToRef struct {
				Repository bitbucketRepository `json:"repository"`
			} `json:"toRef"`
		} `json:"pullRequest"`
	}
	if err := decode(body, &payload); err != nil {
		return nil, err
	}

	repo := cmp.Or(payload.Repository, &payload.PullRequest.ToRef.Repository)
	event := &Event{URLs: []string{repo.Links.HTML.Href}, Names: []string{cmp.Or(repo.FullName, repo.Project.Key+"/"+repo.Slug)}}
	for _, clone := range repo.Links.Clone {
		event.URLs = append(event.URLs, clone.Href)
	}
	return event, nil
}

// readAzureDevOps finds the type of the event in its body.
func readAzureDevOps(_ string, body []byte) (*Event, error) {
	var envelope struct {
		EventType string `json:"eventType"`
	}
	if err := decode(body, &envelope); err != nil {
		return nil, err
	}
	if envelope.EventType != "git.push" && !strings.HasPrefix(envelope.EventType, "git.pullrequest.") {
		return nil, nil
	}

	var payload struct {
		Resource struct {
			Repository struct {
				Name      string `json:"name"`
				RemoteURL string `json:"remoteUrl"`
				SSHURL    string `json:"sshUrl"`
				Project   struct {
					Name string `json:"name"`
				} `json:"project"`
			} `json:"repository"`
		} `json:"resource"`
	}
	if err := decode(body, &payload); err != nil {
		return nil, err
	}
	repo := payload.Resource.Repository
	return &Event{URLs: []string{repo.RemoteURL, repo.SSHURL}, Names: []string{repo.Project.Name + "/" + repo.Name}}, nil
}
