package preview_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/flotilla-cd/flotilla/test/gitserver"
)

var hello = values{"c": "hello"}

func helloRepo(t *testing.T) (*gitserver.Server, *gitserver.Repo) {
	t.Parallel()
	server := gitserver.Start(t)
	repo := server.NewRepo("repo")
	repo.Commit(files{"c.yaml": configMap("c", "hello")})
	return server, repo
}

func root(url string) string { return app("repoURL: %q, path: .", url) }

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestGitRevisions(t *testing.T) {
	_, repo := helloRepo(t)
	commits := values{}
	for _, ref := range []string{
		"refs/tags/v1.0.0", "refs/tags/1.2.0", "refs/tags/v1.3.0-rc.1", "refs/tags/v2.0.0", "refs/tags/shop/v1.1.0",
		"refs/heads/release", "refs/pull/1/head", "unnamed", "tip",
	} {
		commits[ref] = repo.Commit(files{"c.yaml": configMap("c", ref)})
		if strings.HasPrefix(ref, "refs/") {
			repo.Git("update-ref", ref, "HEAD")
		}
	}
	repo.Git("tag", "--annotate", "--message=Stable", "stable", commits["refs/tags/v1.0.0"])
	for fields, want := range map[string]string{
		"targetRevision: ''": "tip", "targetRevision: HEAD": "tip", "targetRevision: release": "refs/heads/release",
		"targetRevision: refs/heads/release": "refs/heads/release", "targetRevision: refs/pull/1/head": "refs/pull/1/head",
		"targetRevision: stable": "refs/tags/v1.0.0", "targetRevision: v1.0.0": "refs/tags/v1.0.0",
		"targetRevision: '1.*'":                             "refs/tags/1.2.0",
		"targetRevision: '>=1.0.0-0 <2.0.0-0'":              "refs/tags/v1.3.0-rc.1",
		"targetRevision: '*'":                               "refs/tags/v2.0.0",
		"targetRevision: '1.*', tagPrefix: shop/":           "refs/tags/shop/v1.1.0",
		"targetRevision: v1.1.0, tagPrefix: shop/":          "refs/tags/shop/v1.1.0",
		"targetRevision: release, tagPrefix: shop/":         "refs/heads/release",
		"targetRevision: '" + commits["unnamed"] + "'":      "unnamed",
		"targetRevision: '" + commits["unnamed"][:10] + "'": "unnamed",
	} {
		t.Run(fields, func(t *testing.T) {
			render(t, app("repoURL: %q, path: ., %s", repo.URL, fields)).gives(values{"c": want})
		})
	}
	for _, revision := range []string{"1.0.0", "3.*", "nosuch", "abcdefabcdef", strings.Repeat("a", 40)} {
		render(t, app("repoURL: %q, path: ., targetRevision: %q", repo.URL, revision)).fails(revision, "correct it")
	}
}

func TestSubmodules(t *testing.T) {
	server, shared := helloRepo(t)
	pinned := shared.Git("rev-parse", "HEAD")
	shared.Commit(files{"c.yaml": configMap("c", "later")})
	var leaked atomic.Bool
	public := gitserver.Start(t)
	elsewhere := listen(t, func(w http.ResponseWriter, r *http.Request) {
		leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		public.ServeHTTP(w, r)
	})
	other := public.NewRepo("other").Commit(files{"d.yaml": configMap("d", "public")})

	parent := server.NewRepo("parent")
	parent.Commit(files{".gitmodules": "[submodule \"a\"]\npath = near\nurl = ../repo.git\n" +
		"[submodule \"b\"]\npath = far\nurl = " + elsewhere + "/other.git\n"})
	parent.Git("update-index", "--add", "--cacheinfo", "160000,"+pinned+",near", "--cacheinfo", "160000,"+other+",far")
	parent.Git("commit", "--message=Add submodules")
	server.RequireLogin("robot", "password")
	render(
		t,
		app("repoURL: %q, path: ., directory: {recurse: true}", parent.URL),
		secret("repository", values{"url": parent.URL, "username": "robot", "password": "password"}),
	).
		gives(values{"c": "hello", "d": "public"})
	assert.False(t, leaked.Load())
}

func TestSSH(t *testing.T) {
	server, _ := helloRepo(t)
	ssh := server.ServeSSH()
	impostor := server.ServeSSH()
	url := ssh.URL + "/repo.git"
	key := func(private, insecure string) string {
		return secret("repository", values{"url": url, "sshPrivateKey": private, "insecure": insecure})
	}
	known := func(line string) string { return setting("argocd-ssh-known-hosts-cm", values{"ssh_known_hosts": line}) }

	render(t, root(url), key(ssh.PrivateKey, "false"), known(ssh.KnownHosts)).gives(hello)
	render(t, root(url), key(ssh.PrivateKey, "true"), known(impostor.KnownHosts)).gives(hello)
	render(t, root(url), key(ssh.PrivateKey, "false"), known(impostor.KnownHosts)).fails("host key", "argocd-ssh-known-hosts-cm")
	render(t, root(url), key(impostor.PrivateKey, "false"), known(ssh.KnownHosts)).fails("authentication failed", `"access"`)
	render(t, root(url), key("not a key", "false"), known(ssh.KnownHosts)).fails("sshPrivateKey")
}

func TestPrivateAuthorityAndClientCertificate(t *testing.T) {
	server, _ := helloRepo(t)
	listener := server.ServeTLS(&tls.Config{ClientAuth: tls.RequireAnyClientCert})
	url := listener.URL + "/repo.git"
	trust := setting(
		"argocd-tls-certs-cm",
		values{"127.0.0.1": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw}))},
	)
	certificate, key, err := cert.GenerateSelfSignedCertKey("robot", nil, nil)
	require.NoError(t, err)
	identity := values{"url": url, "tlsClientCertData": string(certificate), "tlsClientCertKey": string(key)}

	render(t, root(url), trust, secret("repository", identity)).gives(hello)
	render(t, root(url), secret("repository", identity)).fails("argocd-tls-certs-cm")
	render(t, root(url), trust).fails("cannot fetch " + url)
	identity["insecure"] = "true"
	render(t, root(url), secret("repository", identity)).gives(hello)
}

func TestProxy(t *testing.T) {
	server, repo := helloRepo(t)
	var proxied atomic.Int64
	proxy := listen(t, func(w http.ResponseWriter, r *http.Request) {
		proxied.Add(1)
		server.ServeHTTP(w, r)
	})
	render(t, root(repo.URL), secret("repository", values{"url": repo.URL, "proxy": proxy, "noProxy": "127.0.0.1"})).gives(hello)
	assert.Zero(t, proxied.Load())
	render(t, root(repo.URL), secret("repository", values{"url": repo.URL, "proxy": proxy})).gives(hello)
	assert.Positive(t, proxied.Load())
}

func TestGitHubApp(t *testing.T) {
	server, _ := helloRepo(t)
	repo := server.NewRepo("org/app")
	repo.Commit(files{"c.yaml": configMap("c", "hello")})
	server.RequireLogin("x-access-token", "installation-token")
	api := listen(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Regexp(t, `^Bearer [\w-]+\.[\w-]+\.[\w-]+$`, r.Header.Get("Authorization"))
		switch r.Method + " " + r.URL.Path {
		case "GET /repos/org/app/installation":
			_, _ = fmt.Fprint(w, `{"id": 7}`)
		case "POST /app/installations/7/access_tokens":
			_, _ = fmt.Fprintf(
				w, `{"token": "installation-token", "expires_at": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339),
			)
		default:
			http.NotFound(w, r)
		}
	})
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	login := values{
		"url": server.URL, "githubAppID": "1", "githubAppEnterpriseBaseUrl": api,
		"githubAppPrivateKey": string(pem.EncodeToMemory(&pem.Block{
			Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key),
		})),
	}
	render(t, root(repo.URL), secret("repo-creds", login)).gives(hello)
	login["githubAppInstallationID"] = "8"
	render(t, root(repo.URL), secret("repo-creds", login)).fails("GitHub App 1 got no token")
}

func TestCredentialsDoNotFollowARedirect(t *testing.T) {
	server, _ := helloRepo(t)
	var sent, leaked atomic.Bool
	target := listen(t, func(w http.ResponseWriter, r *http.Request) {
		leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		server.ServeHTTP(w, r)
	})
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("Authorization") == "Bearer token")
		http.Redirect(w, r, target+r.RequestURI, http.StatusFound)
	}) + "/repo.git"
	render(t, root(url), secret("repository", values{"url": url, "bearerToken": "token"})).gives(hello)
	assert.True(t, sent.Load())
	assert.False(t, leaked.Load())
}

func TestPasswordInAURLIsNotShown(t *testing.T) {
	server, repo := helloRepo(t)
	server.RequireLogin("robot", "right")
	render(t, root(strings.Replace(repo.URL, "://", "://robot:right@", 1))).gives(hello)
	refused := render(t, root(strings.Replace(repo.URL, "://", "://robot:mistyped@", 1)))
	refused.fails("authentication failed")
	assert.NotContains(t, refused.Stderr, "mistyped")
}
