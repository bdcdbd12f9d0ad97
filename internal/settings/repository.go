package settings

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Repository is how to reach one repository. It holds secrets: never print it.
type Repository struct {
	// Secret names the Secret that it came from, if any.
	Secret  string
	URL     string
	Name    string
	Project string
	Type    string

	Credentials
	Proxy, NoProxy string

	// Insecure turns off the checks of TLS certificates and SSH host keys.
	Insecure             bool
	EnableLFS            bool
	EnableOCI            bool
	InsecureOCIForceHTTP bool
	ForceHTTPBasicAuth   bool

	err error
}

// Credentials prove who is asking.
type Credentials struct {
	Username, Password, BearerToken     string
	TLSClientCertData, TLSClientCertKey string
	SSHPrivateKey                       string

	GitHubAppID, GitHubAppInstallationID            int64
	GitHubAppPrivateKey, GitHubAppEnterpriseBaseURL string

	// CloudKey names the key that asks for a cloud provider's identity, if any.
	CloudKey string
}

func readRepository(name string, data secretData) Repository {
	var problems []error
	boolean := func(key string) bool { return parseKey(data, key, "true or false", strconv.ParseBool, &problems) }
	integer := func(key string) int64 {
		return int64(parseKey(data, key, "a whole number", strconv.Atoi, &problems))
	}
	repo := Repository{
		Secret: name, URL: data.word("url"), Name: data.word("name"), Project: data.word("project"), Type: data.word("type"),
		Credentials: Credentials{
			Username: data.line("username"), Password: data.line("password"), BearerToken: data.word("bearerToken"),
			TLSClientCertData: data["tlsClientCertData"], TLSClientCertKey: data["tlsClientCertKey"],
			SSHPrivateKey: data["sshPrivateKey"],
			GitHubAppID:   integer("githubAppID"), GitHubAppInstallationID: integer("githubAppInstallationID"),
			GitHubAppPrivateKey:        data["githubAppPrivateKey"],
			GitHubAppEnterpriseBaseURL: data.word("githubAppEnterpriseBaseUrl"),
		},
		Proxy: data.word("proxy"), NoProxy: data.word("noProxy"),
		Insecure:             boolean("insecure") || boolean("insecureIgnoreHostKey"),
		EnableLFS:            boolean("enableLfs"),
		EnableOCI:            boolean("enableOCI"),
		InsecureOCIForceHTTP: boolean("insecureOCIForceHttp"),
		ForceHTTPBasicAuth:   boolean("forceHttpBasicAuth"),
	}
	for _, key := range []string{"gcpServiceAccountKey", "azureServicePrincipalClientSecret"} {
		if data[key] != "" {
			repo.CloudKey = key
		}
	}
	if boolean("useAzureWorkloadIdentity") {
		repo.CloudKey = "useAzureWorkloadIdentity"
	}
	if len(problems) > 0 {
		repo.err = fmt.Errorf("repository Secret %q: %w", name, errors.Join(problems...))
	}
	return repo
}

// parseKey leaves the value out of its error, because it lies in a Secret.
func parseKey[T any](data secretData, key, want string, parse func(string) (T, error), problems *[]error) T {
	var value T
	if text := data.word(key); text != "" {
		var err error
		if value, err = parse(text); err != nil {
			*problems = append(*problems, fmt.Errorf("key %s must be %s", key, want))
		}
	}
	return value
}

// Repository finds what a project may use for a URL: its own Secret, else an
// unscoped one, with credentials from the longest repo-creds prefix if that
// has none. Finding nothing is no error.
func (s *Settings) Repository(repoURL, project string) (Repository, error) {
	normalized := NormalizeURL(repoURL)
	repo, _ := s.findRepository(project, func(r *Repository) bool { return NormalizeURL(r.URL) == normalized })
	repo.URL = repoURL
	if repo.err != nil || repo.Credentials != (Credentials{}) {
		return repo, repo.err
	}
	template := s.longestTemplate(normalized)
	if template == nil {
		return repo, nil
	}
	repo.Secret, repo.Credentials = template.Secret, template.Credentials
	repo.EnableOCI = repo.EnableOCI || template.EnableOCI
	repo.InsecureOCIForceHTTP = repo.InsecureOCIForceHTTP || template.InsecureOCIForceHTTP
	repo.ForceHTTPBasicAuth = template.ForceHTTPBasicAuth
	if repo.Proxy == "" {
		repo.Proxy, repo.NoProxy = template.Proxy, template.NoProxy
	}
	if repo.Type == "" {
		repo.Type = template.Type
	}
	return repo, template.err
}

// RepositoryURL finds the URL of the repository that a chart calls @name.
func (s *Settings) RepositoryURL(name, project string) (string, bool) {
	repo, found := s.findRepository(project, func(r *Repository) bool { return r.Name == name })
	return repo.URL, found
}

// ProjectRepositories lists the URLs of the repository Secrets scoped to a project.
func (s *Settings) ProjectRepositories(project string) []string {
	var urls []string
	for i := range s.repositories {
		if repo := &s.repositories[i]; repo.Project == project {
			urls = append(urls, repo.URL)
		}
	}
	return urls
}

func (s *Settings) findRepository(project string, matches func(*Repository) bool) (Repository, bool) {
	for _, scope := range []string{project, ""} {
		for i := range s.repositories {
			if repo := &s.repositories[i]; repo.Project == scope && matches(repo) {
				return *repo, true
			}
		}
	}
	return Repository{}, false
}

// longestTemplate requires the prefix to end at a boundary, or the credentials
// for git.example.com would also go to git.example.com.evil.test.
func (s *Settings) longestTemplate(normalized string) *Repository {
	var best *Repository
	longest := 0
	for i := range s.templates {
		prefix := strings.TrimRight(NormalizeURL(s.templates[i].URL), "/")
		rest, found := strings.CutPrefix(normalized, prefix)
		if found && (rest == "" || rest[0] == '/') && len(prefix) > longest {
			best, longest = &s.templates[i], len(prefix)
		}
	}
	return best
}

var scpStyle = regexp.MustCompile(`^([^/@:]+@[^/:]+):`)

// NormalizeURL gives the form in which repository URLs are compared. It is
// empty for text that is not a URL.
func NormalizeURL(repoURL string) string {
	text := strings.ToLower(strings.TrimSpace(repoURL))
	text = scpStyle.ReplaceAllString(text, "ssh://$1/")
	text = strings.TrimSuffix(text, ".git")
	if !strings.Contains(text, "://") {
		// A Helm OCI registry has no scheme, and host:port would be read as one.
		return text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(parsed.String(), "ssh://")
}
