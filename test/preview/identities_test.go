package preview_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/test/fakecloud"
	"github.com/flotilla-cd/flotilla/test/registry"
)

const (
	devOpsScope   = "499b84ac-1321-427f-aa17-267ca6975798/.default"
	platformScope = "https://www.googleapis.com/auth/cloud-platform"
)

func listenTLS(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// trustLoopback serves for every listenTLS, since they share one certificate.
func trustLoopback() string {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: clouds.TLS.Certificate().Raw})
	return setting("argocd-tls-certs-cm", values{"127.0.0.1": string(certificate)})
}

// behindToken serves only those who send a token, as a bearer's or as a password.
func behindToken(t *testing.T, token string, next http.Handler) string {
	return listenTLS(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if r.Header.Get("Authorization") != "Bearer "+token && user+":"+password != token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func externalAccount(tokenURL, source string) string {
	return fmt.Sprintf(`{"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": %q, "credential_source": %s}`,
		tokenURL, source)
}

func TestRepositoryIdentities(t *testing.T) {
	server, _ := helloRepo(t)
	podToken := fmt.Sprintf(`{"file": %q}`, clouds.PodTokenFile)
	for name, c := range map[string]struct {
		kind, token string
		keys        values
	}{
		"a Google key": {
			"repository", fakecloud.GoogleEmail + ":" + fakecloud.Token("key", platformScope), values{"gcpServiceAccountKey": clouds.GoogleKey()},
		},
		"Google's workload identity federation": {
			"repository", "oauth2accesstoken:" + fakecloud.Token("workload", platformScope),
			values{"gcpServiceAccountKey": externalAccount(clouds.TLS.URL+"/token", podToken)},
		},
		"Azure's workload identity": {"repo-creds", fakecloud.Token("workload", devOpsScope), values{"useAzureWorkloadIdentity": "true"}},
		"a service principal": {"repository", fakecloud.Token("secret", devOpsScope), values{
			"azureServicePrincipalTenantId": fakecloud.Tenant, "azureServicePrincipalClientId": fakecloud.Client,
			"azureServicePrincipalClientSecret": fakecloud.ClientSecret + "\n", "azureActiveDirectoryEndpoint": clouds.URL,
		}},
		"a service principal in repo-creds": {"repo-creds", fakecloud.Token("secret", devOpsScope), values{
			"azureServicePrincipalTenantID": fakecloud.Tenant, "azureServicePrincipalClientID": fakecloud.Client,
			"azureServicePrincipalClientSecret": fakecloud.ClientSecret, "azureActiveDirectoryEndpoint": clouds.URL,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c.keys["url"] = behindToken(t, c.token, server) + "/repo.git"
			render(t, root(c.keys["url"]), secret(c.kind, c.keys), trustLoopback()).gives(hello)
		})
	}

	url := server.URL + "/repo.git"
	refused := render(t, root(url), secret("repository", values{
		"url": url, "azureServicePrincipalTenantId": fakecloud.Tenant, "azureServicePrincipalClientId": fakecloud.Client,
		"azureServicePrincipalClientSecret": "expired-secret", "azureActiveDirectoryEndpoint": clouds.URL,
	}))
	refused.fails(`azureServicePrincipalClientSecret of Secret "access"`, "invalid_client", "AADSTS7000215")
	assert.NotContains(t, refused.Stderr, "Timestamp")
}

func TestTheControllersIdentityStaysWithItsCloud(t *testing.T) {
	t.Parallel()
	unasked := func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked", r.URL) }
	listed := listenTLS(t, unasked) + "/repo.git"
	unlisted := strings.Replace(listed, "127.0.0.1", "localhost", 1)
	podToken := fmt.Sprintf(`{"file": %q}`, clouds.PodTokenFile)
	google := func(tokenURL, source string) values {
		return values{"gcpServiceAccountKey": externalAccount(tokenURL, source)}
	}

	for _, c := range []struct {
		url, words string
		keys       values
	}{
		{unlisted, "FLOTILLA_IDENTITY_HOSTS", values{"useAzureWorkloadIdentity": "true"}},
		{listen(t, unasked), "only to https://", values{"useAzureWorkloadIdentity": "true"}},
		{listed + "/../other.git", "with .. in it", values{"useAzureWorkloadIdentity": "true"}},
		{listed, "not verified", values{"useAzureWorkloadIdentity": "true", "insecure": "true"}},
		{unlisted, "FLOTILLA_IDENTITY_HOSTS", google(listed, podToken)},
		{listed, "token_url", google(unlisted, podToken)},
		{listed, "must be a file", google(listed, fmt.Sprintf(`{"url": %q}`, listed))},
		{listed, "must be a file", google(listed, `{"file": "a", "executable": {"command": "/bin/true"}}`)},
	} {
		c.keys["url"] = c.url
		render(t, root(c.url), secret("repository", c.keys), trustLoopback()).fails(c.words)
	}
}

func TestSubmoduleGetsTheControllersIdentityOnlyFromASecret(t *testing.T) {
	server, private := helloRepo(t)
	parent := server.NewRepo("parent")
	parent.Commit(files{".gitmodules": "[submodule \"a\"]\npath = a\nurl = ../repo.git\n"})
	parent.Git("update-index", "--add", "--cacheinfo", "160000,"+private.Git("rev-parse", "HEAD")+",a")
	parent.Git("commit", "--message=Add a submodule")
	host := behindToken(t, fakecloud.Token("workload", devOpsScope), server)
	lentTo := func(url string) string {
		return secret("repo-creds", values{"url": url, "useAzureWorkloadIdentity": "true"})
	}

	submodule := app("repoURL: '%s/parent.git', path: a", host)
	render(t, submodule, lentTo(host+"/parent.git"), trustLoopback()).fails("authentication failed")
	render(t, submodule, lentTo(host), trustLoopback()).gives(hello)
}

func TestAzureRegistryTakesTheWorkloadIdentity(t *testing.T) {
	t.Parallel()
	server := registry.Start(t)
	server.Push("charts/web", "1.0.0", registry.ChartLayer, registry.Chart(t, "web", "1.0.0"))
	server.RequireLogin("00000000-0000-0000-0000-000000000000", "refresh-token")
	host := strings.TrimPrefix(listenTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/oauth2/exchange" {
			server.ServeHTTP(w, r)
			return
		}
		assert.Equal(t, fakecloud.Token("workload", "https://management.core.windows.net/.default"), r.FormValue("access_token"))
		assert.Equal(t, r.Host+" access_token", r.FormValue("service")+" "+r.FormValue("grant_type"))
		_, _ = io.WriteString(w, `{"refresh_token": "refresh-token"}`)
	}), "https://")

	login := secret("repository", values{"url": host + "/charts", "enableOCI": "true", "useAzureWorkloadIdentity": "true"})
	render(t, chartApp(host+"/charts"), login, trustLoopback()).gives(webChart)
}
