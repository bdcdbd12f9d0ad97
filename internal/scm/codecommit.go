package scm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/flotilla-cd/flotilla/internal/cloud"
	"github.com/flotilla-cd/flotilla/internal/source"
)

var awsRegion = regexp.MustCompile(`^[a-z0-9-]+$`)

// awsService takes signed calls in JSON.
type awsService struct {
	config aws.Config
	client *http.Client
	// name is the one that requests are signed for, and target precedes the name of each operation.
	name, target, endpoint string
}

func (s *session) newAWSService(config aws.Config, name, target string) (awsService, error) {
	endpoint := "https://" + name + "." + config.Region + ".amazonaws.com"
	if strings.HasPrefix(config.Region, "cn-") {
		endpoint += ".cn"
	}
	if config.BaseEndpoint != nil {
		endpoint = *config.BaseEndpoint
	}
	home, err := parseAPI(endpoint)
	client := &http.Client{Transport: &transport{session: s, home: home, next: source.NewTransport(nil)}}
	return awsService{config: config, client: client, name: name, target: target, endpoint: endpoint}, err
}

func (s awsService) call(ctx context.Context, operation string, input, output any) error {
	body, err := json.Marshal(input)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-amz-json-1.1")
	request.Header.Set("X-Amz-Target", s.target+"."+operation)

	credentials, err := cloud.AWSCredentials(ctx, s.config)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(body))
	if err := signer.NewSigner().SignHTTP(ctx, credentials, request, digest, s.name, s.config.Region, time.Now()); err != nil {
		return err
	}
	_, err = sendJSON(s.client, request, output)
	return err
}

// codeCommit uses only the operations that Argo CD needs, so that a role which was written for that is enough.
type codeCommit struct{ git, tagging awsService }

func (s *session) connectCodeCommit(ctx context.Context, account Account) (*codeCommit, error) {
	if !account.Ambient {
		return nil, errors.New("awsCodeCommit logs in with the controller's own AWS identity, which no tenant may use: " +
			"have an admin put the generator in the control plane")
	}
	config, err := cloud.AWSIdentity{Region: account.Region, Role: account.Role}.Load(ctx)
	if err != nil {
		return nil, err
	}
	if !awsRegion.MatchString(config.Region) {
		return nil, fmt.Errorf("the region is %q: set awsCodeCommit.region to one such as eu-west-1", config.Region)
	}

	git, err := s.newAWSService(config, "codecommit", "CodeCommit_20150413")
	if err != nil {
		return nil, err
	}
	tagging, err := s.newAWSService(config, "tagging", "ResourceGroupsTaggingAPI_20170126")
	return &codeCommit{git: git, tagging: tagging}, err
}

// codeCommitInput has the fields of every operation that is used.
type codeCommitInput struct {
	Repository string `json:"repositoryName,omitempty"`
	Commit     string `json:"commitSpecifier,omitempty"`
	Folder     string `json:"folderPath,omitempty"`
	NextToken  string `json:"nextToken,omitempty"`
}

func (c *codeCommit) repositories(ctx context.Context, org Organization) ([]Repository, error) {
	names, err := c.repositoryNames(ctx, org.Tags)
	if err != nil {
		return nil, err
	}

	var repositories []Repository
	for _, name := range names {
		var reply struct {
			RepositoryMetadata struct{ AccountID, RepositoryID, RepositoryName, DefaultBranch, CloneURLHTTP, CloneURLSSH string }
		}
		if err := c.git.call(ctx, "GetRepository", codeCommitInput{Repository: name}, &reply); err != nil {
			return nil, err
		}
		r := reply.RepositoryMetadata
		if r.RepositoryName == "" {
			return nil, errMalformed
		}
		if r.DefaultBranch == "" {
			continue
		}
		repositories = append(repositories, Repository{
			UUID:          r.RepositoryID,
			Owner:         r.AccountID,
			Name:          r.RepositoryName,
			SSHURL:        r.CloneURLSSH,
			HTTPURL:       r.CloneURLHTTP,
			DefaultBranch: r.DefaultBranch,
		})
	}
	return repositories, nil
}

func (c *codeCommit) repositoryNames(ctx context.Context, tags Tags) ([]string, error) {
	if tags != "" {
		return c.taggedRepositoryNames(ctx, tags)
	}
	type listed struct{ RepositoryName string }
	return allCursors(func(token string) ([]listed, string, error) {
		var page struct {
			Repositories []listed
			NextToken    string
		}
		err := c.git.call(ctx, "ListRepositories", codeCommitInput{NextToken: token}, &page)
		return page.Repositories, page.NextToken, err
	}, func(r listed) string { return r.RepositoryName })
}

// Tags is the JSON of AWS's tag filters, which can be compared. It is empty if there are none.
type Tags string

// NewTags takes the values of which each key must have one. A key with none only has to exist.
func NewTags(wanted map[string][]string) Tags {
	type filter struct {
		Key    string
		Values []string `json:",omitempty"`
	}
	var filters []filter
	for key, values := range wanted {
		filters = append(filters, filter{Key: key, Values: values})
	}
	if filters == nil {
		return ""
	}
	slices.SortFunc(filters, func(a, b filter) int { return strings.Compare(a.Key, b.Key) })
	encoded, _ := json.Marshal(filters) // Strings always encode.
	return Tags(encoded)
}

func (c *codeCommit) taggedRepositoryNames(ctx context.Context, tags Tags) ([]string, error) {
	type listed struct{ ResourceARN string }
	return allCursors(func(token string) ([]listed, string, error) {
		input := struct {
			ResourceTypeFilters []string
			TagFilters          json.RawMessage
			PaginationToken     string `json:",omitempty"`
		}{[]string{"codecommit:repository"}, json.RawMessage(tags), token}
		var page struct {
			ResourceTagMappingList []listed
			PaginationToken        string
		}
		err := c.tagging.call(ctx, "GetResources", input, &page)
		return page.ResourceTagMappingList, page.PaginationToken, err
	}, func(r listed) string { return r.ResourceARN[strings.LastIndex(r.ResourceARN, ":")+1:] })
}

type codeCommitEntry struct{ RelativePath string }

type codeCommitFolder struct {
	CommitID                                     string
	Files, SubFolders, SymbolicLinks, SubModules []codeCommitEntry
}

func (c *codeCommit) folder(ctx context.Context, in Address, commit, dir string) (codeCommitFolder, error) {
	var folder codeCommitFolder
	err := c.git.call(ctx, "GetFolder", codeCommitInput{Repository: in.Name, Commit: commit, Folder: "/" + dir}, &folder)
	if err == nil && folder.CommitID == "" {
		return folder, errMalformed
	}
	return folder, err
}

// branch learns the commit from the branch's top folder.
func (c *codeCommit) branch(ctx context.Context, in Address, name string) (Branch, error) {
	top, err := c.folder(ctx, in, name, "")
	return Branch{Name: name, SHA: top.CommitID}, err
}

func (c *codeCommit) defaultBranch(ctx context.Context, in Address, name string) ([]Branch, error) {
	branch, err := c.branch(ctx, in, name)
	return []Branch{branch}, err
}

func (c *codeCommit) branches(ctx context.Context, in Address) ([]Branch, error) {
	names, err := allCursors(func(token string) ([]string, string, error) {
		var page struct {
			Branches  []string
			NextToken string
		}
		err := c.git.call(ctx, "ListBranches", codeCommitInput{Repository: in.Name, NextToken: token}, &page)
		return page.Branches, page.NextToken, err
	}, unchanged[string])
	if err != nil {
		return nil, err
	}

	branches := make([]Branch, len(names))
	for i, name := range names {
		branches[i], err = c.branch(ctx, in, name)
		if err != nil {
			return nil, err
		}
	}
	return branches, nil
}

func (c *codeCommit) exists(ctx context.Context, in Address, commit, name string) (bool, error) {
	dir, base := path.Split(name)
	parent, err := c.folder(ctx, in, commit, strings.TrimSuffix(dir, "/"))
	if exceptionOf(err) == "FolderDoesNotExistException" {
		return false, nil
	}
	entries := slices.Concat(parent.Files, parent.SubFolders, parent.SymbolicLinks, parent.SubModules)
	return slices.Contains(entries, codeCommitEntry{RelativePath: base}), err
}

func (*codeCommit) pullRequests(context.Context, Address, PullRequestFilter) ([]PullRequest, error) {
	return nil, errors.New("the generator pullRequest has no provider for CodeCommit")
}
