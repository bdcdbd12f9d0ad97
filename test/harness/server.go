package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// NodeModule gives the path of a file that npm has installed for the dashboard.
func NodeModule(t scope.T, file string) (string, error) {
	path := filepath.Join(scope.Root(t), "web", "node_modules", file)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("run this through make, with Node.js installed: %w", err)
	}
	return path, nil
}

// Server is a running flotilla server, with an OpenID provider of its own.
type Server struct {
	*scope.Process
	URL string
	// User is the server's own identity, which has the rights that config/server gives.
	User localcluster.User

	t scope.T
}

// StartServer adds extraConfig to oidc.config. It fails if the provider is not installed.
func (i *Installation) StartServer(cluster *localcluster.Cluster, extraConfig string, flags ...string) (*Server, error) {
	t := i.t
	if _, err := NodeModule(t, "oidc-provider"); err != nil {
		return nil, err
	}
	address := scope.FreeAddress(t)
	s := &Server{URL: "http://" + address, t: t}
	issuer := "http://" + scope.FreeAddress(t)
	provider := scope.StartProcess(t, "node", filepath.Join(scope.Root(t), "web", "test", "provider.mjs"), issuer, s.URL+"/auth/callback")

	cluster.Apply(t, "", manifestFor(t, i.Namespace, "server/roles.yaml")+"---\n"+manifestFor(t, i.Namespace, "server/rbac.yaml"))
	cluster.Apply(t, i.Namespace, `apiVersion: v1
kind: Secret
metadata: {name: provider, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {clientSecret: test-client-secret}`)
	settings, _ := json.Marshal(map[string]string{ // Strings always encode.
		"url": s.URL,
		"oidc.config": "name: Test\nissuer: " + issuer + "\nclientID: flotilla\nclientSecret: $provider:clientSecret\n" +
			"requestedIDTokenClaims: {groups: {essential: true}}\n" + extraConfig,
	})
	cluster.Kubectl(t, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": `+string(settings)+"}",
		"apply", "--server-side", "-n", i.Namespace, "-f", "-")
	s.User = cluster.AddUser(t, "system:serviceaccount:"+i.Namespace+":flotilla-server")

	awaitOutput(t, provider, "The provider is listening")
	args := []string{"server", "--kubeconfig", s.User.Kubeconfig, "--namespace", i.Namespace, "--address", address}
	s.Process = scope.StartProcess(t, i.binary, append(args, flags...)...)
	awaitOutput(t, s.Process, "Serving the dashboard")
	return s, nil
}

func awaitOutput(t scope.T, process *scope.Process, words string) {
	t.Helper()
	scope.Await(t, time.Minute, func() error {
		hasEnded := process.Ended()
		output := scope.ReadFile(t, process.LogFile)
		if hasEnded {
			t.Fatalf("it has exited:\n%s", output)
		}
		if !strings.Contains(output, words) {
			return errors.New("it has not started: " + output)
		}
		return nil
	})
}

// SignIn fills in the provider's forms as NAME+GROUP+GROUP. It returns the page, and the server's refusal if there was one.
func (s *Server) SignIn(login string) (*Page, error) {
	jar, _ := cookiejar.New(nil) // It cannot fail without options.
	page := &Page{URL: s.URL, client: &http.Client{Jar: jar}, t: s.t}
	at, err := page.visit(s.URL+"/auth/login", nil)
	for _, prompt := range []string{"login", "consent"} {
		if err == nil {
			at, err = page.visit(at, url.Values{"prompt": {prompt}, "login": {login}, "password": {"any"}})
		}
	}
	return page, err
}
