package notify

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	telegram "github.com/OvyFlash/telegram-bot-api"
	"github.com/PagerDuty/go-pagerduty"
	"github.com/gregdel/pushover"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/test/fakecloud"
)

// recipient has the form of Pushover's keys.
const recipient = "abcdefghijabcdefghijabcdefghij"

const templateForAll = `
message: hello
alertmanager: {labels: {alertname: hello}}
github: {repoURLPath: "https://git.example/a/b.git", revisionPath: abc, status: {state: success, label: hello}}
newrelic: {revision: abc, changelog: hello, description: hello, user: someone}
opsgenie: {description: hello}
pagerduty: {title: hello}
`

func busyServer(t *testing.T, retryAfter int, onRequest func()) string {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		onRequest()
		out.Header().Set("Retry-After", strconv.Itoa(retryAfter))
		out.WriteHeader(http.StatusTooManyRequests)
		_, _ = fmt.Fprint(out, `{"errors": ["busy"]}`)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// callOf prepares a call of the service of one kind, whose options have URL or HOST for the server.
func callOf(t *testing.T, kind, options, url string) func(*replies) error {
	listenToLibrary()
	options = strings.NewReplacer("$URL", url, "$HOST", strings.TrimPrefix(url, "http://"), "$TO", recipient).Replace(options)
	config := Parse(settings.Notifications{Data: map[string]string{"service." + kind: options, "template.all": templateForAll}}, "")
	require.Empty(t, config.Problems)
	to := config.services[kind]
	switch kind {
	case "pagerduty":
		pagerduty.WithAPIEndpoint(url)(to.sender.(*incidents).client)
	case "pushover":
		pushover.APIEndpoint = url
	}
	notification, err := config.format(Subject{Kind: "Application", Object: &v1alpha1.Application{}}, []string{"all"}, to, recipient)
	require.NoError(t, err)
	return func(heard *replies) error { return config.send(to, notification, recipient, heard) }
}

func assertAsksToWait(t *testing.T, want time.Duration, err error) {
	refused, isRefusal := errors.AsType[*refusal](err)
	require.True(t, isRefusal, "%v", err)
	assert.InDelta(t, want, refused.retryAfter, float64(time.Minute))
	assert.False(t, refused.isAboutTheMessage())
}

// The services pagerdutyv2 and telegram are left out, because their addresses are constants.
func TestRetryAfterIsHeardFromEveryService(t *testing.T) {
	fakecloud.Start(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})

	for kind, options := range map[string]string{
		"alertmanager":    `targets: ["$HOST"]`,
		"awssqs":          `{endpointUrl: "$URL", region: eu-west-1, queue: q, key: k, secret: s}`,
		"github":          fmt.Sprintf(`{enterpriseBaseURL: "$URL", appID: 1, installationID: 1, privateKey: %q}`, keyText),
		"googlechat":      `webhooks: {$TO: "$URL"}`,
		"grafana":         `apiUrl: $URL`,
		"mattermost":      `apiURL: $URL`,
		"newrelic":        `{apiURL: "$URL", apiKey: k}`,
		"pagerduty":       `token: t`,
		"pushover":        `token: $TO`,
		"rocketchat":      `serverUrl: $URL`,
		"teams":           `recipientUrls: {$TO: "$URL"}`,
		"teams-workflows": `recipientUrls: {$TO: "$URL/powerautomate/"}`,
		"webex":           `apiURL: $URL`,
		"webhook":         `url: $URL`,
	} {
		t.Run(kind, func(t *testing.T) {
			var requests atomic.Int32
			call := callOf(t, kind, options, busyServer(t, 1800, func() { requests.Add(1) }))
			assertAsksToWait(t, 30*time.Minute, call(&replies{}))
			assert.EqualValues(t, 1, requests.Load())
		})
	}
}

func TestServicesThatTryAgainByThemselvesWaitFirst(t *testing.T) {
	for kind, options := range map[string]string{"opsgenie": `{apiUrl: "$HOST", apiKeys: {$TO: k}}`, "slack": `{apiURL: "$URL/", token: t}`} {
		t.Run(kind, func(t *testing.T) {
			heard := &replies{}
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) == 1 {
					out.Header().Set("Retry-After", "3")
					out.WriteHeader(http.StatusTooManyRequests)
				}
				assert.Zero(t, heard.pause(), "it came back too soon")
				_, _ = fmt.Fprint(out, `{"ok": true}`)
			}))
			defer server.Close()
			require.NoError(t, callOf(t, kind, options, server.URL)(heard))
			assert.False(t, heard.notBefore.IsZero())
		})
	}
}

func TestCallsAtTheSameTimeEachHearTheirOwnServer(t *testing.T) {
	var arrived, ended sync.WaitGroup
	arrived.Add(2)
	meet := func() {
		arrived.Done()
		arrived.Wait()
	}
	var errs [2]error
	for i, seconds := range []int{600, 3000} {
		call := callOf(t, "alertmanager", `{targets: ["$HOST"], timeout: 60}`, busyServer(t, seconds, meet))
		ended.Go(func() { errs[i] = call(&replies{}) })
	}
	ended.Wait()
	assertAsksToWait(t, 10*time.Minute, errs[0])
	assertAsksToWait(t, 50*time.Minute, errs[1])
}

func TestTelegramsWaitIsReadFromItsError(t *testing.T) {
	heard := &replies{}
	err := heard.during(func() error {
		return &telegram.Error{Code: http.StatusTooManyRequests, ResponseParameters: telegram.ResponseParameters{RetryAfter: 600}}
	})
	assertAsksToWait(t, 10*time.Minute, heard.judge(err))
}
