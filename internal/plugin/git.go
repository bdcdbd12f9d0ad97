package plugin

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// GitCredentials are those of a source's own repository, for a plugin with provideGitCreds. Never print them.
type GitCredentials struct {
	URL string
	// Authorization is the value of that HTTP header.
	Authorization                    string
	ClientCertificate, ClientKey     string
	SSHKey, KnownHosts, Certificates string
	Insecure                         bool
}

// CredentialsFor finds what a project may use for a repository. It also lists the values that no message may show.
func CredentialsFor(s *settings.Settings, repoURL, project string) (credentials *GitCredentials, secrets []string, err error) {
	repository, err := s.Repository(repoURL, project)
	if err != nil {
		return nil, nil, err
	}
	if repository.GitHubAppID != 0 {
		return nil, nil, fmt.Errorf("provideGitCreds cannot lend the GitHub App of Secret %q: "+
			"give the sidecar credentials of its own, and remove provideGitCreds", repository.Secret)
	}
	credentials = &GitCredentials{
		URL:               repoURL,
		ClientCertificate: repository.TLSClientCertData,
		ClientKey:         repository.TLSClientCertKey,
		SSHKey:            repository.SSHPrivateKey,
		KnownHosts:        s.KnownHosts(),
		Certificates:      s.TLSCertificates(settings.Hostname(repoURL)),
		Insecure:          repository.Insecure,
	}
	secrets = []string{repository.Password, repository.BearerToken, repository.TLSClientCertKey, repository.SSHPrivateKey}
	if repository.BearerToken != "" {
		credentials.Authorization = "Bearer " + repository.BearerToken
	} else if repository.Password != "" {
		login := repository.Username + ":" + repository.Password
		credentials.Authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
		secrets = append(secrets, login)
	}
	return credentials, secrets, nil
}

// environment makes git use the credentials. Those for HTTP go to the repository's own host and no other.
// It writes the files that git needs into dir.
func (g *GitCredentials) environment(dir string) ([]string, error) {
	if g == nil {
		return nil, nil
	}
	files := map[string]string{
		"sslCert": g.ClientCertificate, "sslKey": g.ClientKey, "sslCAInfo": g.Certificates,
		"ssh-key": g.SSHKey, "known-hosts": g.KnownHosts,
	}
	for name, content := range files {
		// OpenSSH refuses a key whose last line has no end.
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.TrimSpace(content)+"\n"), 0o600); err != nil {
			return nil, err
		}
	}

	env := []string{"GIT_TERMINAL_PROMPT=0"}
	if g.SSHKey != "" {
		checking := "yes"
		if g.Insecure {
			checking = "no"
		}
		env = append(env, fmt.Sprintf("GIT_SSH_COMMAND=ssh -i %q -o IdentitiesOnly=yes -o UserKnownHostsFile=%q -o StrictHostKeyChecking=%s",
			filepath.Join(dir, "ssh-key"), filepath.Join(dir, "known-hosts"), checking))
	}

	home, err := url.Parse(g.URL)
	if err != nil || !strings.HasPrefix(home.Scheme, "http") {
		return env, nil //nolint:nilerr // An address such as git@host:path is no URL.
	}
	count := 0
	configure := func(option, value string) {
		env = append(env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=http.%s://%s/.%s", count, home.Scheme, home.Host, option),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	if g.Authorization != "" {
		configure("extraHeader", "Authorization: "+g.Authorization)
	}
	if g.Insecure {
		configure("sslVerify", "false")
	}
	for _, option := range []string{"sslCert", "sslKey", "sslCAInfo"} {
		if files[option] != "" {
			configure(option, filepath.Join(dir, option))
		}
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count)), nil
}
