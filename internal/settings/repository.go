package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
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

	GCPServiceAccountKey     string
	UseAzureWorkloadIdentity bool
	AzureServicePrincipal    AzureServicePrincipal
}

// AzureServicePrincipal has a tenant, a client and a secret, or none of them. Authority is empty for the public cloud.
type AzureServicePrincipal struct{ Tenant, Client, Secret, Authority string }

func readRepository(name string, data secretData) Repository {
	r := &secretReader{data: data}
	repo := Repository{
		Secret:               name,
		URL:                  data.word("url"),
		Name:                 data.word("name"),
		Project:              data.word("project"),
		Type:                 data.word("type"),
		Credentials:          r.credentials(),
		Proxy:                data.word("proxy"),
		NoProxy:              data.word("noProxy"),
		Insecure:             r.boolean("insecure") || r.boolean("insecureIgnoreHostKey"),
		EnableLFS:            r.boolean("enableLfs"),
		EnableOCI:            r.boolean("enableOCI"),
		InsecureOCIForceHTTP: r.boolean("insecureOCIForceHttp"),
		ForceHTTPBasicAuth:   r.boolean("forceHttpBasicAuth"),
	}
	if err := errors.Join(r.problems...); err != nil {
		repo.err = fmt.Errorf("repository Secret %q: %w", name, err)
	}
	return repo
}

func (r *secretReader) credentials() Credentials {
	return Credentials{
		Username:                   r.data.line("username"),
		Password:                   r.data.line("password"),
		BearerToken:                r.data.word("bearerToken"),
		TLSClientCertData:          r.data["tlsClientCertData"],
		TLSClientCertKey:           r.data["tlsClientCertKey"],
		SSHPrivateKey:              r.data["sshPrivateKey"],
		GitHubAppID:                r.integer("githubAppID"),
		GitHubAppInstallationID:    r.integer("githubAppInstallationID"),
		GitHubAppPrivateKey:        r.data["githubAppPrivateKey"],
		GitHubAppEnterpriseBaseURL: r.data.word("githubAppEnterpriseBaseUrl"),
		GCPServiceAccountKey:       strings.TrimPrefix(r.data.word("gcpServiceAccountKey"), "\uFEFF"),
		UseAzureWorkloadIdentity:   r.boolean("useAzureWorkloadIdentity"),
		AzureServicePrincipal:      r.servicePrincipal(),
	}
}

// servicePrincipal takes both spellings, since Argo CD has one for each type of Secret.
func (r *secretReader) servicePrincipal() AzureServicePrincipal {
	principal := AzureServicePrincipal{
		Tenant: cmp.Or(r.data.word("azureServicePrincipalTenantId"), r.data.word("azureServicePrincipalTenantID")),
		Client: cmp.Or(r.data.word("azureServicePrincipalClientId"), r.data.word("azureServicePrincipalClientID")),
		Secret: r.data.word("azureServicePrincipalClientSecret"),
	}
	if principal.Secret == "" {
		return AzureServicePrincipal{}
	}
	if principal.Tenant == "" || principal.Client == "" {
		r.fail("azureServicePrincipalClientSecret", "needs azureServicePrincipalTenantId and azureServicePrincipalClientId")
	}
	principal.Authority = r.data.word("azureActiveDirectoryEndpoint")
	return principal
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
	repo.inherit(template)
	return repo, template.err
}

// inherit takes the credentials of a repo-creds Secret, and the options that the repository leaves unset.
func (r *Repository) inherit(template *Repository) {
	r.Secret = template.Secret
	r.Credentials = template.Credentials
	r.EnableOCI = r.EnableOCI || template.EnableOCI
	r.InsecureOCIForceHTTP = r.InsecureOCIForceHTTP || template.InsecureOCIForceHTTP
	r.ForceHTTPBasicAuth = template.ForceHTTPBasicAuth
	if r.Proxy == "" {
		r.Proxy = template.Proxy
		r.NoProxy = template.NoProxy
	}
	if r.Type == "" {
		r.Type = template.Type
	}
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
			best = &s.templates[i]
			longest = len(prefix)
		}
	}
	return best
}

// scpStyle matches the start of git@host:path.
var scpStyle = regexp.MustCompile(`^([^/@:]+@[^/:]+):`)

// lastNormalized spares most calls of NormalizeURL their parsing, since thousands of apps in a row name one repository.
var lastNormalized atomic.Pointer[normalizedURL]

type normalizedURL struct{ given, normal string }

// NormalizeURL gives the form in which repository URLs are compared. It is
// empty for text that is not a URL.
func NormalizeURL(repoURL string) string {
	last := lastNormalized.Load()
	if last == nil || last.given != repoURL {
		last = &normalizedURL{given: repoURL, normal: normalizeURL(repoURL)}
		lastNormalized.Store(last)
	}
	return last.normal
}

func normalizeURL(repoURL string) string {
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
