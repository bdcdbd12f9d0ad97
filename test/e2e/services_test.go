package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/forge"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

const tokenSecret = "apiVersion: v1\nkind: Secret\nmetadata: {name: forge}\nstringData: {token: " + forge.Token + "}"

func gitHub(api, fields string) string {
	return fmt.Sprintf("github: {%s, api: %q, tokenRef: {secretName: forge, key: token}}", fields, api)
}

func serviceSet(name, generator, childName string) string {
	spec := fmt.Sprintf("spec: {generators: [{%s}], template: {metadata: {name: %q}, spec: {source: {path: a}, syncPolicy: null}}}",
		generator, childName)
	return folderSet("metadata: {name: "+name+"}", spec)
}

func requestsTo(server *forge.Server) (requests []string, notModified int) {
	server.With(func(s *forge.State) {
		requests = slices.Clone(s.Requests)
		notModified = s.NotModified
	})
	return requests, notModified
}

func TestOrganizationSourceSurvivesOutages(t *testing.T) {
	w := newWorld(t)
	var repositories []forge.Repository
	for _, name := range []string{"api", "notes", "web"} {
		repo := w.git.NewRepo(name)
		content := files{"deploy/c.yaml": configMap(name, "1")}
		if name != "notes" {
			content["deploy/.argocd-app"] = ""
		}
		repo.Commit(content)
		repositories = append(repositories, forge.Repository{Name: name, URL: repo.URL, Branches: []string{"main"}})
	}
	server := forge.Start(t, repositories...)
	provider := gitHub(server.URL, "organization: org") + ", cloneProtocol: https, requeueAfterSeconds: 1"
	w.plane.apply(tokenSecret, appsSource("spec: {repoURL: null, scmProvider: {"+provider+"}}"))
	w.plane.awaitField("appssources/shop", ".status['resourcesCount','synced']", "2 2")
	intact := w.intact("api", "web")
	w.await(func() error {
		_, notModified := requestsTo(server)
		return expect(notModified > 0, true)
	})

	var askedAgainAfter atomic.Int64
	var limitedAt time.Time
	for words, answer := range map[string]func(http.ResponseWriter){
		"404":      func(out http.ResponseWriter) { out.WriteHeader(http.StatusNotFound) },
		"not JSON": func(out http.ResponseWriter) { _, _ = fmt.Fprint(out, "<html>") },
		"rate limit": func(out http.ResponseWriter) {
			if !limitedAt.IsZero() {
				askedAgainAfter.CompareAndSwap(0, int64(time.Since(limitedAt)))
			}
			limitedAt = time.Now()
			out.Header().Set("Retry-After", "3")
			out.WriteHeader(http.StatusForbidden)
		},
	} {
		server.With(func(s *forge.State) {
			s.Fault = func(out http.ResponseWriter, r *http.Request) bool {
				isSecondPage := strings.Contains(r.RequestURI, "page=2")
				if isSecondPage {
					answer(out)
				}
				return isSecondPage
			}
		})
		w.plane.awaitSource(v1alpha1.ConditionErrorOccurred, "page 2", words)
		w.await(func() error { return expect(words != "rate limit" || askedAgainAfter.Load() > 0, true) })
		intact()
	}
	assert.GreaterOrEqual(t, time.Duration(askedAgainAfter.Load()), 3*time.Second)

	server.With(func(s *forge.State) {
		s.Fault = nil
		s.Repositories = s.Repositories[:2]
	})
	w.awaitGone("configmaps/web")
}

func TestSetsShareOneScan(t *testing.T) {
	w := newWorld(t, "--generate-only")
	server := forge.Start(t, forge.Repository{Name: "web", Branches: []string{"main"}})
	scan := "scmProvider: {" + gitHub(server.URL, "organization: org")
	w.plane.apply(tokenSecret, serviceSet("fleet", scan+"}", "one-{{.repository}}"))
	w.plane.awaitPresent("applications/one-web")
	first, _ := requestsTo(server)

	w.plane.apply(serviceSet("second", scan+", filters: [{repositoryMatch: w}]}", "two-{{.repository}}"))
	w.plane.awaitPresent("applications/two-web")
	second, _ := requestsTo(server)
	assert.Equal(t, first, second)

	server.With(func(s *forge.State) {
		s.Repositories = append(s.Repositories, forge.Repository{Name: "new", Branches: []string{"main"}})
	})
	w.plane.refreshSet()
	w.plane.awaitPresent("applications/two-new")
}

func TestStrictModeNeedsALabelOnTheToken(t *testing.T) {
	w := newWorld(t, "--generate-only", "--token-ref-strict-mode")
	server := forge.Start(t, forge.Repository{Name: "web", Branches: []string{"main"}})
	w.plane.apply(tokenSecret, serviceSet("fleet", "scmProvider: {"+gitHub(server.URL, "organization: org")+"}", "{{.repository}}"))
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "Secret forge", "scm-creds")
	requests, _ := requestsTo(server)
	assert.Empty(t, requests)

	w.secret("forge", "scm-creds", map[string]string{"token": forge.Token})
	w.plane.refreshSet()
	w.plane.awaitPresent("applications/web")
}

func TestPullRequestsFollowTheirWebhooks(t *testing.T) {
	for service, c := range map[string]struct{ fields, header, event, payload string }{
		"github": {
			fields:  "owner: org, repo: web",
			header:  "X-GitHub-Event",
			event:   "pull_request",
			payload: `{"repository": {"full_name": "Org/Web", "html_url": "https://forge.example.com/org/web"}}`,
		},
		"gitea": {
			fields:  "owner: org, repo: web",
			header:  "X-Gitea-Event",
			event:   "pull_request",
			payload: `{"repository": {"full_name": "org/web", "html_url": "https://forge.example.com/org/web"}}`,
		},
		"gitlab": {
			fields:  "project: '1'",
			header:  "X-Gitlab-Event",
			event:   "Merge Request Hook",
			payload: `{"project": {"id": 1, "web_url": "https://forge.example.com/org/web"}}`,
		},
	} {
		t.Run(service, func(t *testing.T) {
			w := newWorld(t)
			w.commit(files{"a/c.yaml": configMap("a", "1")})
			server := forge.Start(t, forge.Repository{Name: "web", PullRequests: []forge.PullRequest{{Number: 1}}})
			provider := strings.Replace(gitHub(server.URL, c.fields), "github", service, 1)
			w.plane.apply(tokenSecret, serviceSet("fleet", "pullRequest: {"+provider+"}", "pr-{{.number}}"))
			w.plane.awaitPresent("applications/pr-1")
			announce := func(open []forge.PullRequest) {
				server.With(func(s *forge.State) { s.Repositories[0].PullRequests = open })
				require.NoError(t, w.controller.Post(c.payload, c.header, c.event))
			}

			announce([]forge.PullRequest{{Number: 1}, {Number: 2}})
			w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "pr-1 pr-2")

			announce(nil)
			w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "")
		})
	}
}

func TestTenantCannotSendASecretToItsOwnHost(t *testing.T) {
	w := newIdleWorld(t)
	trap := localcluster.Listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the tenant's host got %s", r.URL)
	})).URL
	allowed := forge.Start(t, forge.Repository{Name: "web", Branches: []string{"main"}})
	w.start("--application-namespaces", w.expand("$NS-team-*"), "--allowed-scm-providers", allowed.URL)
	red := w.team("red")
	w.plane.apply(tokenSecret)
	refused := func(generator string, words ...string) {
		red.apply(with(serviceSet("fleet", generator, "{{.repository}}"), "spec: {template: {"+inRed+"}}"))
		red.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, words...)
	}

	refused("scmProvider: {"+gitHub(trap, "organization: org")+"}", "--allowed-scm-providers")
	refused("scmProvider: {"+gitHub(allowed.URL, "organization: org")+"}", `"forge" not found`)
	refused("pullRequest: {github: {owner: a, repo: b, appSecretName: forge, api: '"+trap+"'}}", "--allowed-scm-providers")
	refused("scmProvider: {github: {organization: org, appSecretName: forge, api: '"+allowed.URL+"'}}", `"forge" not found`)
	templated := "{scmProvider: {" + gitHub("{{.host}}", "organization: org") + "}}"
	refused("matrix: {generators: [{list: {elements: [{host: '"+trap+"'}]}}, "+templated+"]}", "--allowed-scm-providers")

	// TestMain gives the controller a GITHUB_TOKEN that the forge would accept.
	refused("scmProvider: {github: {organization: org, api: '"+allowed.URL+"'}}", "401")
	w.plane.apply(serviceSet("own", "scmProvider: {github: {organization: org, api: '"+allowed.URL+"'}}", "{{.repository}}"))
	w.plane.awaitPresent("applications/web")

	red.apply(tokenSecret)
	allowed.With(func(s *forge.State) {
		s.Fault = func(out http.ResponseWriter, r *http.Request) bool {
			http.Redirect(out, r, trap, http.StatusFound)
			return true
		}
	})
	refused("scmProvider: {"+gitHub(allowed.URL, "organization: org")+"}", "redirects")
	allowed.With(func(s *forge.State) { s.Fault = nil })
	red.awaitPresent("applications/web")

	w.plane.apply(project("team", confined, "spec: {destinations: [{server: '*', namespace: '*'}]}"))
	source := appsSource("spec: {project: team, repoURL: null, scmProvider: {" + gitHub(allowed.URL, "organization: org") + "}}")
	w.deploy("root", files{"root/source.yaml": source}, inTeam, inPlane)
	w.plane.awaitSource(v1alpha1.ConditionErrorOccurred, "tokenRef", "confined")
}
