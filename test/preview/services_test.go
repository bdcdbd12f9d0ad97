package preview_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/forge"
)

var (
	tokenSecret   = secret("scm-creds", values{"token": forge.Token + "\n"})
	organizations = map[string]string{"github": "organization: org", "gitlab": "group: org", "gitea": "owner: org"}
	projects      = map[string]string{
		"github": "owner: org, repo: web", "gitlab": "project: org/web", "gitea": "owner: org, repo: web",
	}
)

func startForge(t *testing.T) *forge.Server {
	t.Parallel()
	return forge.Start(t,
		forge.Repository{Name: "web", URL: "https://forge.example.com/web", Branches: []string{
			"dev", "feature/x", "main",
		}, Paths: []string{"deploy/app.yaml"}, Labels: []string{"a", "b", "shop"},
			PullRequests: []forge.PullRequest{
				{Number: 1, Title: "Draft", Branch: "one"}, {Number: 2, Title: "Fix", Branch: "two", Labels: []string{"preview"}},
				{Number: 3, Title: "Add", Branch: "Feature/Q&A_page", Labels: []string{"other", "preview"}},
			}},
		forge.Repository{Name: "empty"},
		forge.Repository{Name: "api", Branches: []string{"main"}, Paths: []string{"deploy/app.yaml", "skip"}},
		forge.Repository{Name: "old", Branches: []string{"main"}, Archived: true},
	)
}

// rows runs a generator, and gives what a template makes of each row.
func rows(t *testing.T, generator, template string, documents ...string) (texts []string, ended result) {
	set := strings.NewReplacer(
		"{{.name}}", "r{{toJson . | sha1sum}}", `"{{.path.path}}"`, fmt.Sprintf("%q", template),
	).Replace(folderSet(generator))
	ended = run(t, files{"input.yaml": strings.Join(append(documents, set), "---\n")}, "generate")
	var list struct {
		Items []struct {
			Spec struct{ Source struct{ Path string } }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(ended.Stdout), &list), ended.Stderr)
	for _, item := range list.Items {
		texts = append(texts, item.Spec.Source.Path)
	}
	return texts, ended
}

func provider(service, fields string, server *forge.Server) string {
	return fmt.Sprintf("%s: {%s, api: %q, tokenRef: {secretName: access, key: token}}", service, fields, server.URL)
}

func TestOrganizations(t *testing.T) {
	server := startForge(t)
	for service, org := range organizations {
		for _, c := range []struct{ fields, filters, want string }{
			{"", "[]", "web:main api:main old:main"},
			{", allBranches: true", "[{repositoryMatch: ^w}]", "web:dev web:feature/x web:main"},
			{"", "[{labelMatch: sho}, {repositoryMatch: old}, {}]", "web:main old:main"},
			{", allBranches: true", "[{repositoryMatch: web}, {repositoryMatch: old}, {branchMatch: main}]", "web:main old:main"},
			{"", "[{pathsExist: [deploy/, deploy/app.yaml], pathsDoNotExist: [skip, deploy/no/such]}]", "web:main"},
		} {
			if service == "gitlab" {
				c.fields += ", includeArchivedRepos: true"
			}
			got, ended := rows(
				t,
				"scmProvider: {"+provider(service, org+c.fields, server)+", filters: "+c.filters+"}",
				"{{.repository}}:{{.branch}}",
				tokenSecret,
			)
			assert.Empty(t, ended.Stderr)
			assert.ElementsMatch(t, strings.Fields(c.want), got, "%s with %s", service, c.filters)
		}
		got, _ := rows(t, "scmProvider: {"+provider(
			service, org, server,
		)+", cloneProtocol: https, values: {v: '{{.repository}}!'}, filters: [{repositoryMatch: web}]}",
			"{{.organization}} {{.url}} {{.labels}} {{.short_sha}} {{.repository_id}} {{.values.v}}", tokenSecret)
		assert.Equal(t, []string{"org https://forge.example.com/web a,b,shop " + forge.SHA("main")[:8] + " 1 web!"}, got, service)
	}
	got, _ := rows(
		t,
		"scmProvider: {"+provider("github", "organization: org, excludeArchivedRepos: true", server)+"}",
		"{{.url}}",
		tokenSecret,
	)
	assert.ElementsMatch(t, []string{"git@forge.example.com:org/web.git", "git@forge.example.com:org/api.git"}, got)
}

func TestPullRequests(t *testing.T) {
	server := startForge(t)
	for service, project := range projects {
		got, _ := rows(t, "pullRequest: {"+provider(
			service, project+", labels: [preview]", server,
		)+", filters: [{titleMatch: ^Add, targetBranchMatch: main}, {branchMatch: one}]}",
			"{{.number}} {{.author}} {{.branch_slug}} {{.target_branch}} {{.head_short_sha_7}} {{.labels}}", tokenSecret)
		assert.Equal(
			t, []string{"3 author feature-qanda-page main " + forge.SHA("Feature/Q&A_page")[:7] + " [other preview]"}, got, service,
		)

		gone := "pullRequest: {" + provider(service, strings.ReplaceAll(project, "web", "gone"), server)
		_, ended := rows(t, gone+"}", "", tokenSecret)
		ended.fails("404")
		_, ended = rows(t, gone+", continueOnRepoNotFoundError: true}", "", tokenSecret)
		ended.gives(values{})
	}
}

func TestNoFailureIsAnEmptyList(t *testing.T) {
	server := startForge(t)
	elsewhere := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for words, answer := range map[string]http.HandlerFunc{
		"404":             status(http.StatusNotFound),
		"503":             status(http.StatusServiceUnavailable),
		"check the token": status(http.StatusForbidden),
		"not JSON":        status(http.StatusOK),
		"login":           func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Please log in</html>") },
		"rate limit":      status(http.StatusTooManyRequests),
		"redirects": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere, http.StatusMovedPermanently)
		},
	} {
		for service := range organizations {
			for generator, at := range map[string]string{
				"scmProvider: {" + provider(service, organizations[service], server) + "}": "page=2",
				"scmProvider: {" + provider(
					service, organizations[service], server,
				) + ", filters: []}": "branches",
				"pullRequest: {" + provider(service, projects[service], server) + ", continueOnRepoNotFoundError: true}": "page=2",
			} {
				server.With(func(s *forge.State) {
					s.Fault = func(w http.ResponseWriter, r *http.Request) bool {
						if strings.Contains(r.RequestURI, at) {
							answer(w, r)
						}
						return strings.Contains(r.RequestURI, at)
					}
				})
				got, ended := rows(t, generator, "", tokenSecret)
				assert.Empty(t, got)
				assert.Contains(t, ended.Stderr, words, generator)
			}
		}
	}
}

func TestPlugin(t *testing.T) {
	t.Parallel()
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(
			t, "POST /api/v1/getparams.execute Bearer "+forge.Token, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"),
		)
		if strings.Contains(string(body), "html") {
			_, _ = io.WriteString(w, "<html>")
			return
		}
		assert.JSONEq(t, `{"applicationSetName": "set", "input": {"parameters": {"size": 2}}}`, string(body))
		_, _ = io.WriteString(w, `{"output": {"parameters": [{"app": {"name": "a"}}, {"app": {"name": "b"}}]}}`)
	})
	config := setting("rows", values{"baseUrl": url, "token": "$access:token"})
	got, _ := rows(
		t,
		"plugin: {configMapRef: {name: rows}, input: {parameters: {size: 2}}}",
		"{{.app.name}}{{.generator.input.parameters.size}}",
		config,
		tokenSecret,
	)
	assert.ElementsMatch(t, []string{"a2", "b2"}, got)
	_, ended := rows(t, "plugin: {configMapRef: {name: rows}, input: {parameters: {size: html}}}", "", config, tokenSecret)
	ended.fails("not JSON")
}
