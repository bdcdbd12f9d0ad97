package fakecloud

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// OwnKey is the process's AWS key. RoleKey is the one that it gets by assuming Role.
const (
	OwnKey  = "OWNKEY"
	RoleKey = "ROLEKEY"
	Role    = "arn:aws:iam::111122223333:role/deployer"
)

func secretOf(key string) string { return "secret-of-" + key }

// signature holds the parts of AWS's Signature Version 4.
type signature struct{ credential, headers, date, value string }

// signer works the signature out again, with no help from the SDK. It gives the key, or nothing if that does not match.
func (s signature) signer(r *http.Request, query url.Values, body []byte) string {
	canonical := r.Method + "\n/\n" + strings.ReplaceAll(query.Encode(), "+", "%20") + "\n"
	for name := range strings.SplitSeq(s.headers, ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		canonical += name + ":" + value + "\n"
	}
	canonical += fmt.Sprintf("\n%s\n%x", s.headers, sha256.Sum256(body))

	key, credentialScope, _ := strings.Cut(s.credential, "/")
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", s.date, credentialScope, sha256.Sum256([]byte(canonical)))
	sum := []byte("AWS4" + secretOf(key))
	for _, part := range append(strings.Split(credentialScope, "/"), toSign) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", sum) != s.value {
		return ""
	}
	return key
}

// EKSCaller checks a token as the named cluster would. It gives the key that signed it, or nothing.
func EKSCaller(token, cluster string) string {
	encoded, isEKS := strings.CutPrefix(token, "k8s-aws-v1.")
	address, _ := base64.RawURLEncoding.DecodeString(encoded)
	request, err := http.NewRequest(http.MethodGet, string(address), nil)
	if !isEKS || err != nil {
		return ""
	}
	request.Header.Set("X-K8s-Aws-Id", cluster)
	query := request.URL.Query()
	s := signature{query.Get("X-Amz-Credential"), query.Get("X-Amz-SignedHeaders"), query.Get("X-Amz-Date"), query.Get("X-Amz-Signature")}
	if query.Get("Action") != "GetCallerIdentity" || query.Get("X-Amz-Expires") == "" || !strings.Contains(s.headers, "x-k8s-aws-id") {
		return ""
	}
	query.Del("X-Amz-Signature")
	return s.signer(request, query, nil)
}

var authorization = regexp.MustCompile(`Credential=(\S+), SignedHeaders=(\S+), Signature=(\S+)`)

func serveAWS(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	caller := ""
	var s signature
	if found := authorization.FindStringSubmatch(r.Header.Get("Authorization")); found != nil {
		s = signature{found[1], found[2], r.Header.Get("X-Amz-Date"), found[3]}
		caller = s.signer(r, nil, body)
	}

	service, operation, isJSON := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	signedFor := map[string]string{"CodeCommit_20150413": "codecommit", "ResourceGroupsTaggingAPI_20170126": "tagging"}[service]
	switch {
	case !isJSON:
		form, _ := url.ParseQuery(string(body))
		assumeRole(w, form, caller)
	// Only the role may read CodeCommit, and only in one region.
	case caller != RoleKey || !strings.HasSuffix(s.credential, "/eu-west-1/"+signedFor+"/aws4_request"):
		reply(w, http.StatusBadRequest, object{"__type": "com.amazon.coral.service#AccessDeniedException"})
	default:
		status, answer := codeCommit(operation, body)
		reply(w, status, answer)
	}
}

func assumeRole(w http.ResponseWriter, form url.Values, caller string) {
	if form.Get("RoleArn") != Role || (caller != OwnKey && form.Get("WebIdentityToken") != PodToken+"\n") {
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprintf(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error><RequestId>%d</RequestId></ErrorResponse>", time.Now().UnixNano())
		return
	}
	_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
<SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		form.Get("Action"), RoleKey, secretOf(RoleKey), time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
}

// codeCommitRepository has the commit "commit-of-" and the name, for each branch.
type codeCommitRepository struct {
	name            string
	branches, files []string
	tags            map[string]string
}

var codeCommitRepositories = []codeCommitRepository{
	{name: "web", branches: []string{"dev", "main"}, files: []string{"/deploy/app.yaml"}, tags: map[string]string{"team": "red", "live": ""}},
	{name: "empty", tags: map[string]string{"team": "red"}},
	{name: "api", branches: []string{"main"}, files: []string{"/README"}, tags: map[string]string{"team": "blue", "live": ""}},
}

type codeCommitInput struct {
	RepositoryName, CommitSpecifier, FolderPath string
	NextToken, PaginationToken                  string
	TagFilters                                  []tagFilter
}

type tagFilter struct {
	Key    string
	Values []string
}

// onePerPage gives the item at a token, and the next token.
func onePerPage[T any](items []T, token string) ([]T, string) {
	at, _ := strconv.Atoi(token)
	if at+1 < len(items) {
		return items[at : at+1], strconv.Itoa(at + 1)
	}
	return append([]T{}, items[min(at, len(items)):]...), ""
}

func codeCommit(operation string, body []byte) (int, object) {
	var input codeCommitInput
	_ = json.Unmarshal(body, &input)
	var listed []object
	for _, repository := range codeCommitRepositories {
		if repository.name == input.RepositoryName {
			return repository.answer(operation, input)
		}
		lacks := func(filter tagFilter) bool {
			value, hasKey := repository.tags[filter.Key]
			return !hasKey || (len(filter.Values) > 0 && !slices.Contains(filter.Values, value))
		}
		if !slices.ContainsFunc(input.TagFilters, lacks) {
			arn := "arn:aws:codecommit:eu-west-1:111122223333:" + repository.name
			listed = append(listed, object{"repositoryName": repository.name, "ResourceARN": arn})
		}
	}

	page, next := onePerPage(listed, input.NextToken+input.PaginationToken)
	switch operation {
	case "ListRepositories":
		return http.StatusOK, object{"repositories": page, "nextToken": next}
	case "GetResources":
		return http.StatusOK, object{"ResourceTagMappingList": page, "PaginationToken": next}
	}
	return http.StatusBadRequest, object{"__type": "RepositoryDoesNotExistException"}
}

func (r codeCommitRepository) answer(operation string, input codeCommitInput) (int, object) {
	switch operation {
	case "GetRepository":
		address := "://git-codecommit.example.com/v1/repos/" + r.name
		metadata := object{
			"accountId": "111122223333", "repositoryId": "id-of-" + r.name, "repositoryName": r.name,
			"cloneUrlHttp": "https" + address, "cloneUrlSsh": "ssh" + address,
		}
		if len(r.branches) > 0 {
			metadata["defaultBranch"] = "main"
		}
		return http.StatusOK, object{"repositoryMetadata": metadata}
	case "ListBranches":
		page, next := onePerPage(r.branches, input.NextToken)
		return http.StatusOK, object{"branches": page, "nextToken": next}
	case "GetFolder":
		return r.folder(input)
	}
	return http.StatusBadRequest, object{"__type": "AccessDeniedException"}
}

func (r codeCommitRepository) folder(input codeCommitInput) (int, object) {
	var files, folders []object
	for _, file := range r.files {
		if dir := path.Dir(file); dir == input.FolderPath {
			files = append(files, object{"relativePath": path.Base(file)})
		} else if path.Dir(dir) == input.FolderPath {
			folders = append(folders, object{"relativePath": path.Base(dir)})
		}
	}
	if files == nil && folders == nil {
		return http.StatusBadRequest, object{"__type": "FolderDoesNotExistException"}
	}
	commit := "commit-of-" + strings.TrimPrefix(input.CommitSpecifier, "commit-of-")
	return http.StatusOK, object{"commitId": commit, "files": files, "subFolders": folders}
}
