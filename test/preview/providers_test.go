package preview_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/test/fakecloud"
	"github.com/flotilla-cd/flotilla/test/forge"
)

const (
	tokenRef  = "{secretName: access, key: token}"
	bearer    = "bearerToken: {tokenRef: " + tokenRef + "}"
	basicAuth = "basicAuth: {username: " + forge.User + ", passwordRef: " + tokenRef + "}"
)

// givesRows checks that a generator succeeds, with these rows in any order.
func givesRows(t *testing.T, generator, template string, want []string, documents ...string) {
	t.Helper()
	got, ended := rows(t, generator, template, append(documents, tokenSecret)...)
	assert.Zero(t, ended.ExitCode, "%s: %s", generator, ended.Stderr)
	assert.ElementsMatch(t, want, got, generator)
}

func failsWith(t *testing.T, generator, words string, documents ...string) {
	t.Helper()
	got, ended := rows(t, generator, "", append(documents, tokenSecret)...)
	assert.Empty(t, got, generator)
	ended.fails(words)
}

func TestGitLabArchivedAndDisabledProjects(t *testing.T) {
	server := startForge(t)
	server.With(func(s *forge.State) {
		s.Repositories = append(s.Repositories, forge.Repository{Name: "issues", Disabled: true})
	})
	for fields, want := range map[string]string{
		"":                             "web api",
		", includeArchivedRepos: true": "web api old",
		", allBranches: true":          "web web web api",
	} {
		givesRows(t, "scmProvider: {"+provider("gitlab", "group: org"+fields, server)+"}", "{{.repository}}", strings.Fields(want))
	}
}

func TestGitLabReadsTheLabelsAnyAndNone(t *testing.T) {
	server := startForge(t)
	for labels, want := range map[string]string{"Any": "2 3", "none": "1", "preview, other": "3"} {
		generator := "pullRequest: {" + provider("gitlab", "project: org/web, labels: ["+labels+"]", server) + "}"
		givesRows(t, generator, "{{.number}}", strings.Fields(want))
	}
}

func TestGeneratorsThroughAGitHubApp(t *testing.T) {
	server := startForge(t)
	app := func(installation string) string {
		return strings.Replace(secret("repo-creds", values{
			"githubAppID": "1", "githubAppInstallationID": installation, "githubAppPrivateKey": clouds.KeyPEM(),
			"githubAppEnterpriseBaseUrl": server.URL + "/api/v3",
		}), "access", "app", 1)
	}
	requests := func(repository string) string {
		return "pullRequest: {github: {" + repository + ", appSecretName: app}, continueOnRepoNotFoundError: true}"
	}
	for _, installation := range []string{"7", ""} {
		givesRows(t, "scmProvider: {github: {organization: org, appSecretName: app}}", "{{.repository}}",
			[]string{"web", "api", "old"}, app(installation))
		givesRows(t, requests("owner: org, repo: gone"), "", nil, app(installation))
	}

	// The 404 of a login says nothing of the repository.
	failsWith(t, requests("owner: org, repo: web"), "githubAppInstallationID may be out of date", app("8"))
	failsWith(t, requests("owner: other, repo: web"), "the App's installation for other", app(""))
}

func enterpriseScans(server *forge.Server) map[string]string {
	return map[string]string{
		"bitbucketServer": fmt.Sprintf("project: org, api: %q, %s", server.URL, bearer),
		"azureDevOps":     fmt.Sprintf("organization: org, teamProject: My Project, api: %q, accessTokenRef: %s", server.URL, tokenRef),
	}
}

func TestBitbucketServerAndAzureDevOpsScans(t *testing.T) {
	server := startForge(t)
	const template = `{{trimPrefix "The " .repository}}:{{.branch}}`
	for service, fields := range enterpriseScans(server) {
		scan := func(more, filters string) string {
			return fmt.Sprintf("scmProvider: {%s: {%s%s}, filters: [%s]}", service, fields, more, filters)
		}
		givesRows(t, scan("", ""), template, []string{"web:main", "api:main", "old:main"})
		givesRows(t, scan(", allBranches: true", "{repositoryMatch: web}"), template, []string{"web:dev", "web:feature/x", "web:main"})
		givesRows(t, scan("", "{pathsExist: [deploy, deploy/app.yaml], pathsDoNotExist: [skip, no/such]}"), template, []string{"web:main"})
	}

	const all = "{{.organization}}|{{.repository}}|{{.repository_id}}|{{.url}}|{{.sha}}"
	scans := enterpriseScans(server)
	withPassword := fmt.Sprintf("project: org, api: '%s/rest/', %s", server.URL, basicAuth)
	for generator, want := range map[string]string{
		"bitbucketServer: {" + scans["bitbucketServer"] + "}":           "org|The web|1|git@forge.example.com:org/web.git|",
		"bitbucketServer: {" + withPassword + "}, cloneProtocol: https": "org|The web|1|https://forge.example.com/web|",
		"azureDevOps: {" + scans["azureDevOps"] + "}":                   "org|web|id-of-web|https://forge.example.com/web|",
	} {
		givesRows(t, "scmProvider: {"+generator+", filters: [{repositoryMatch: web}]}", all, []string{want + forge.SHA("main")})
	}

	server.With(func(s *forge.State) { s.Repositories[2].Disabled = true })
	givesRows(t, "scmProvider: {azureDevOps: {"+scans["azureDevOps"]+"}}", "{{.repository}}", []string{"web", "old"})
}

func enterpriseRequests(server *forge.Server) []string {
	return []string{
		fmt.Sprintf("bitbucket: {owner: org, repo: web, api: '%s/2.0', %s}", server.URL, bearer),
		fmt.Sprintf("bitbucket: {owner: org, repo: web, api: '%s/2.0', %s}", server.URL, basicAuth),
		fmt.Sprintf("bitbucketServer: {project: org, repo: web, api: %q, %s}", server.URL, basicAuth),
		fmt.Sprintf("azuredevops: {organization: org, project: My Project, repo: web, api: %q, tokenRef: %s}", server.URL, tokenRef),
	}
}

func TestBitbucketAndAzureDevOpsPullRequests(t *testing.T) {
	server := startForge(t)
	for _, fields := range enterpriseRequests(server) {
		givesRows(t, "pullRequest: {"+fields+", filters: [{titleMatch: 'Add|Draft'}]}",
			"{{.number}} {{.author}} {{.branch}} {{.target_branch}} {{.head_short_sha}}",
			[]string{"1 author one main " + forge.SHA("one")[:8], "3 author Feature/Q&A_page main " + forge.SHA("Feature/Q&A_page")[:8]})

		gone := "pullRequest: {" + strings.Replace(fields, "repo: web", "repo: gone", 1)
		failsWith(t, gone+"}", "404")
		givesRows(t, gone+", continueOnRepoNotFoundError: true}", "", nil)
	}
	labelled := strings.Replace(enterpriseRequests(server)[3], "repo: web", "repo: web, labels: [preview, other]", 1)
	givesRows(t, "pullRequest: {"+labelled+"}", "{{.number}} {{.labels}}", []string{"3 [other preview]"})
}

func TestOnlyTheAPIsOwnAnswerMeansNoPullRequests(t *testing.T) {
	server := startForge(t)
	generators := enterpriseRequests(server)[1:]
	for service, project := range projects {
		generators = append(generators, provider(service, project, server))
	}
	for _, c := range []struct {
		status int
		body   string
	}{
		{http.StatusNotFound, "default backend - 404"},
		{http.StatusOK, `{"message": "maintenance"}`},
		{http.StatusOK, `[{"id": 0}]`},
		{http.StatusOK, "null"},
		{http.StatusNoContent, ""},
	} {
		server.With(func(s *forge.State) {
			s.Fault = func(w http.ResponseWriter, _ *http.Request) bool {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
				return true
			}
		})
		for _, fields := range generators {
			failsWith(t, "pullRequest: {"+fields+", continueOnRepoNotFoundError: true}", "cannot read the")
		}
	}
}

func TestProvidersNameWhatTheyLack(t *testing.T) {
	server := startForge(t)
	api := "api: '" + server.URL + "'"
	for generator, words := range map[string]string{
		"scmProvider: {}": "name a provider",
		"scmProvider: {azureDevOps: {organization: org, teamProject: a, " + api + "}}":            "accessTokenRef is required",
		"scmProvider: {bitbucketServer: {project: org, basicAuth: {username: a}, " + api + "}}":   "basicAuth.passwordRef is required",
		"scmProvider: {bitbucketServer: {project: org, " + api + "}, cloneProtocol: https-fips}":  "cloneProtocol",
		"pullRequest: {bitbucket: {owner: org, " + api + "}, continueOnRepoNotFoundError: true}":  "name the repository",
		"pullRequest: {azuredevops: {organization: org, repo: web, " + api + "}}":                 "project is required",
		"pullRequest: {bitbucketServer: {project: org, repo: web, bearerToken: {}, " + api + "}}": "bearerToken.tokenRef is required",
	} {
		failsWith(t, generator, words)
	}
	server.With(func(s *forge.State) { assert.Empty(t, s.Requests) })
}

func TestCodeCommit(t *testing.T) {
	t.Parallel()
	scan := func(fields, more string) string {
		return fmt.Sprintf("scmProvider: {awsCodeCommit: {region: eu-west-1, role: %q%s}%s}", fakecloud.Role, fields, more)
	}
	for generator, want := range map[string]string{
		scan("", ""):                    "web:main api:main",
		scan(", allBranches: true", ""): "web:dev web:main api:main",
		scan(", tagFilters: [{key: team, value: red}]", ""):                                        "web:main",
		scan(", tagFilters: [{key: live}, {key: team, value: red}, {key: team, value: blue}]", ""): "web:main api:main",
		scan(", tagFilters: [{key: other}]", ""):                                                   "",
		scan("", ", filters: [{pathsExist: [deploy, deploy/app.yaml], pathsDoNotExist: [a/b]}]"):   "web:main",
		scan("", ", filters: [{pathsDoNotExist: [deploy/app.yaml]}]"):                              "api:main",
	} {
		givesRows(t, generator, "{{.repository}}:{{.branch}}", strings.Fields(want))
	}
	givesRows(t, scan("", ", cloneProtocol: https-fips, filters: [{repositoryMatch: web}]"), "{{.organization}} {{.repository_id}} {{.url}} {{.sha}}",
		[]string{"111122223333 id-of-web https://git-codecommit-fips.example.com/v1/repos/web commit-of-main"})

	failsWith(t, "scmProvider: {awsCodeCommit: {region: eu-west-1}}", "AccessDeniedException")
	failsWith(t, "scmProvider: {awsCodeCommit: {region: eu-west-1, role: 'arn:aws:iam::1:role/other'}}", "AWS refused the login with AccessDenied")
	failsWith(t, "scmProvider: {awsCodeCommit: {}}", "set awsCodeCommit.region")
}

func TestClusterDecisionsFromFiles(t *testing.T) {
	t.Parallel()
	shape := values{"apiVersion": "example.com/v1", "kind": "placementdecisions", "statusListKey": "decisions", "matchKey": "clusterName"}
	decision := func(name, status string) string {
		return fmt.Sprintf("{apiVersion: example.com/v1, kind: PlacementDecision, metadata: {name: %s, labels: {for: %.1[1]s}}, status: %s}\n",
			name, status)
	}
	plane := []string{
		setting("ocm", shape),
		strings.Replace(secret("cluster", values{"name": "prod", "server": "https://prod.example.com"}), "access", "prod", 1),
		decision("a1", "{decisions: [{clusterName: prod, score: 7}, {clusterName: unknown, score: 1}]}"),
		decision("a2", "{decisions: [{clusterName: in-cluster, score: 2}]}"),
		decision("none", "{decisions: []}"),
		decision("waiting", "null"),
		decision("misspelt", "{decisions: [{cluster: prod}]}"),
	}
	generator := func(fields string) string {
		return "clusterDecisionResource: {configMapRef: ocm, values: {v: '{{.score}}'}, " + fields + "}"
	}

	const template = "{{.server}} {{.score}} {{.values.v | len}}"
	givesRows(t, generator("name: a1"), template, []string{"https://prod.example.com 7 10"}, plane...)
	givesRows(t, generator("labelSelector: {matchLabels: {for: a}}"), "{{.clusterName}}", []string{"prod", "in-cluster"}, plane...)
	givesRows(t, generator("name: none"), "", nil, plane...)

	for fields, words := range map[string]string{
		"name: waiting":  "has no list status.decisions",
		"name: misspelt": "correct matchKey",
		"name: gone":     "none of the placementdecisions",
		"name: ''":       "exactly one of name and labelSelector",
	} {
		failsWith(t, generator(fields), words, plane...)
	}
	delete(shape, "matchKey")
	failsWith(t, generator("name: a1"), "its key matchKey", setting("ocm", shape))
}

func TestPreviewsFollowCommandParameters(t *testing.T) {
	server := startForge(t)
	params := func(key, value string) string { return setting("argocd-cmd-params-cm", values{key: value}) }
	scan := "scmProvider: {" + provider("github", "organization: org", server) + "}"
	failsWith(t, scan, "--allowed-scm-providers", params("applicationsetcontroller.allowed.scm.providers", "https://a.example.com, https://b.example.com"))
	givesRows(t, scan, "{{.repository}}", []string{"web", "api", "old"},
		params("applicationsetcontroller.allowed.scm.providers", "https://a.example.com, "+server.URL))
	failsWith(t, scan, "turned off", params("applicationsetcontroller.enable.scm.providers", "false"))

	const key = "reposerver.max.combined.directory.manifests.size"
	input := func(size string) files {
		return withInput(files{"c.yaml": configMap("c", "hello")}, root(localURL)+"---\n"+params(key, size))
	}
	run(t, input("10"), "manifests").fails("--max-combined-directory-manifests-size")
	run(t, input("10"), "manifests", "--max-combined-directory-manifests-size=1M").gives(hello)
	assert.Contains(t, run(t, input("much"), "manifests").Stderr, "correct key "+key)
}
