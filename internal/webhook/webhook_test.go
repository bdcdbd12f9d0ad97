package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

type header = map[string]string

var secrets = map[string]string{
	"webhook.github.secret":          "$shared",
	"shared":                         "hub",
	"webhook.gitlab.secret":          "$tarts-with-a-dollar",
	"webhook.bitbucket.uuid":         "{1234}",
	"webhook.bitbucketserver.secret": "bucket",
	"webhook.azuredevops.username":   "hook",
	"webhook.azuredevops.password":   "azure",
}

func post(headers header, body string) (status int, delivered *webhook.Event) {
	current := settings.New("argocd", nil, []corev1.Secret{{ObjectMeta: metav1.ObjectMeta{Name: "argocd-secret"}, StringData: secrets}})
	handler := &webhook.Handler{
		Settings: func() *settings.Settings { return current },
		Deliver:  func(event webhook.Event) { delivered = &event },
	}
	request := httptest.NewRequest(http.MethodPost, webhook.Path, strings.NewReader(body))
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder.Code, delivered
}

func sign(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func TestSenders(t *testing.T) {
	const (
		cloud      = `{"repository": {"full_name": "org/web", "project": {"key": "P"}, "links": {"html": {"href": "URL"}}}}`
		repository = `{"slug": "web", "project": {"key": "org"}, "links": {"clone": [{"name": "http", "href": "URL"}], "self": [{}]}}`
		azure      = `{"eventType": %q, "resource": {"repository": {"name": "web", "remoteUrl": "URL", "project": {"name": "org"}}}}`
	)
	fromCloud := func(event string) func(string, string) header {
		return func(secret, _ string) header { return header{"X-Event-Key": event, "X-Hook-UUID": secret} }
	}
	signed := func(event string) func(string, string) header {
		return func(secret, body string) header {
			return header{"X-Event-Key": event, "X-Hub-Signature": sign(secret, body)}
		}
	}
	fromAzure := func(secret, _ string) header {
		return header{"X-Vss-Activityid": "1", "Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte("hook:"+secret))}
	}

	for name, c := range map[string]struct {
		secret, body string
		headers      func(secret, body string) header
	}{
		"a push to Bitbucket Cloud":          {"1234", cloud, fromCloud("repo:push")},
		"a pull request on Bitbucket Cloud":  {"1234", cloud, fromCloud("pullrequest:created")},
		"a signed push to Bitbucket Cloud":   {"bucket", cloud, signed("repo:push")},
		"a push to Bitbucket Server":         {"bucket", `{"repository": ` + repository + `}`, signed("repo:refs_changed")},
		"a pull request on Bitbucket Server": {"bucket", `{"pullRequest": {"toRef": {"repository": ` + repository + `}}}`, signed("pr:opened")},
		"a push to Azure DevOps":             {"azure", fmt.Sprintf(azure, "git.push"), fromAzure},
		"a pull request on Azure DevOps":     {"azure", fmt.Sprintf(azure, "git.pullrequest.updated"), fromAzure},
		"a secret in another key": {"hub", `{"repository": {"full_name": "org/web", "html_url": "URL"}}`, func(secret, body string) header {
			return header{"X-GitHub-Event": "push", "X-Hub-Signature-256": sign(secret, body)}
		}},
		"a secret that names no key": {"$tarts-with-a-dollar", `{"project": {"path_with_namespace": "org/web", "web_url": "URL"}}`,
			func(secret, _ string) header { return header{"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": secret} }},
	} {
		t.Run(name, func(t *testing.T) {
			status, event := post(c.headers(c.secret, c.body), c.body)
			if assert.Equal(t, http.StatusOK, status) && assert.NotNil(t, event) {
				assert.Equal(t, []string{"URL"}, event.URLs)
				assert.Contains(t, event.Names, "org/web")
			}
			for _, wrong := range []string{"", "guess", "$shared"} {
				status, event = post(c.headers(wrong, c.body), c.body)
				assert.Equal(t, http.StatusBadRequest, status, wrong)
				assert.Nil(t, event)
			}
		})
	}

	for body, headers := range map[string]header{
		`{"test": true}`: {"X-Event-Key": "diagnostics:ping"},
		`{"eventType": "build.complete", "resource": {"repository": "web"}}`: fromAzure("azure", ""),
	} {
		status, event := post(headers, body)
		assert.Equal(t, http.StatusOK, status, body)
		assert.Nil(t, event)
	}
}
