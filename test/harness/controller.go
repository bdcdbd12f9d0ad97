// Package harness runs the flotilla binary as its users do.
package harness

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// Build brings bin/flotilla up to date, and gives its path.
func Build(t scope.T) string {
	build := exec.CommandContext(t.Context(), "go", "build", "-o", "bin/flotilla", "./cmd/flotilla")
	build.Dir = scope.Root(t)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return filepath.Join(build.Dir, "bin", "flotilla")
}

// Installation is a control plane's namespace, and an identity with the rights that config/rbac gives.
type Installation struct {
	Namespace string
	User      localcluster.User

	t      scope.T
	binary string
}

// Install prepares a cluster. Installations in different namespaces can share one.
func Install(t scope.T, binary string, cluster *localcluster.Cluster, namespace string) *Installation {
	rbac := manifestFor(t, namespace, "rbac/rbac.yaml")
	cluster.Apply(t, "", fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n---\n%s", namespace, rbac))
	user := cluster.AddUser(t, "system:serviceaccount:"+namespace+":flotilla")
	return &Installation{Namespace: namespace, User: user, t: t, binary: binary}
}

func manifestFor(t scope.T, namespace, file string) string {
	return strings.NewReplacer(
		"namespace: argocd", "namespace: "+namespace,
		"name: flotilla-argocd", "name: flotilla-"+namespace,
	).Replace(scope.ReadFile(t, scope.Root(t), "config", file))
}

// Controller is one running process.
type Controller struct {
	*scope.Process
	WebhookURL, MetricsURL, ProbeURL string

	t scope.T
}

// Start returns once the controller is ready. All that it serves is on loopback.
func (i *Installation) Start(flags ...string) *Controller {
	i.t.Helper()
	for attempts := 1; ; attempts++ {
		c := i.startProcess(flags)
		scope.Await(i.t, 2*time.Minute, func() error {
			_, err := c.Get(c.ProbeURL + "/readyz")
			if err != nil && !c.Ended() {
				return fmt.Errorf("the controller is not ready: %w\n%s", err, c.Log())
			}
			return nil
		})
		if !c.Ended() {
			return c
		}
		// Another program may take a port between the choice and its use.
		if attempts == 3 || !strings.Contains(c.Log(), "address already in use") {
			i.t.Fatalf("the controller has exited:\n%s", c.Log())
		}
	}
}

func (i *Installation) startProcess(flags []string) *Controller {
	i.t.Helper()
	webhook := scope.FreeAddress(i.t)
	metrics := scope.FreeAddress(i.t)
	probe := scope.FreeAddress(i.t)
	args := []string{
		"controller",
		"--kubeconfig", i.User.Kubeconfig,
		"--namespace", i.Namespace,
		"--webhook-bind-address", webhook,
		"--metrics-bind-address", metrics,
		"--health-probe-bind-address", probe,
	}
	process := scope.StartProcess(i.t, i.binary, append(args, flags...)...)
	return &Controller{
		Process:    process,
		WebhookURL: "http://" + webhook + "/api/webhook",
		MetricsURL: "http://" + metrics + "/metrics",
		ProbeURL:   "http://" + probe,
		t:          i.t,
	}
}

// Log is all that the controller has printed.
func (c *Controller) Log() string { return scope.ReadFile(c.t, c.LogFile) }

// Get fetches one of the controller's pages.
func (c *Controller) Get(url string) (string, error) {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, url, nil)
	scope.Check(c.t, err)
	return send(request)
}

// PushPayload is the part of GitHub's push event that names the repository.
func PushPayload(repoURL string) string {
	return fmt.Sprintf(`{"ref":"refs/heads/main","repository":{"html_url":%q}}`, strings.TrimSuffix(repoURL, ".git"))
}

// Post sends a webhook. The headers are pairs of a name and a value.
func (c *Controller) Post(payload string, headers ...string) error {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.WebhookURL, strings.NewReader(payload))
	scope.Check(c.t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	_, err = send(request)
	return err
}

// Pushed announces a push as GitHub would, and tries again until the controller leads.
func (c *Controller) Pushed(repoURL string) {
	c.t.Helper()
	scope.Await(c.t, time.Minute, func() error { return c.Post(PushPayload(repoURL), "X-GitHub-Event", "push") })
}

func send(request *http.Request) (string, error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status + ": " + string(body))
	}
	return string(body), err
}
