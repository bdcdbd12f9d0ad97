package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func (p place) configureNotifications(data, secrets map[string]string) {
	p.apply("apiVersion: v1\nkind: Secret\nmetadata: {name: argocd-notifications-secret}\nstringData: " + p.w.inline(secrets))
	p.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-notifications-cm}\ndata: " + p.w.inline(data))
}

// subscribe is a patch. It takes pairs of TRIGGER.SERVICE and recipients.
func subscribe(pairs ...string) string {
	var entries []string
	for i := 0; i < len(pairs); i += 2 {
		entries = append(entries, fmt.Sprintf("notifications.argoproj.io/subscribe.%s: %q", pairs[i], pairs[i+1]))
	}
	return "metadata: {annotations: {" + strings.Join(entries, ", ") + "}}"
}

func hasEmptyOutbox(app *v1alpha1.Application) error {
	return expect(app.Annotations[v1alpha1.AnnotationOutbox], "")
}

// newNotifyingWorld has a webhook named hook.
func newNotifyingWorld(t *testing.T, data map[string]string) (*world, *inbox) {
	w := newIdleWorld(t)
	hook := w.webInbox()
	all := map[string]string{"service.webhook.hook": "url: " + hook.address + "/$path"}
	for key, value := range data {
		all[key] = value
	}
	w.plane.configureNotifications(all, map[string]string{"path": "hidden-path"})
	w.start()
	return w, hook
}

// pushSaying commits with a message.
func (w *world) pushSaying(message string, changes files) string {
	w.commit(changes)
	w.repo.Git("commit", "--amend", "-m", message)
	w.controller.Pushed(w.repo.URL)
	return strings.TrimSpace(w.repo.Git("rev-parse", "HEAD"))
}

func TestEachServiceGetsOneMessageForOneEventAcrossAKill(t *testing.T) {
	w := newIdleWorld(t)
	hook, slack, mail := w.webInbox(), w.webInbox(), w.mailInbox()
	host, port, _ := strings.Cut(mail.address, ":")
	w.plane.configureNotifications(map[string]string{
		"service.webhook.hook": "url: " + hook.address,
		"service.slack":        "{token: $slack-token, apiURL: '" + slack.address + "/'}",
		"service.email":        "{host: " + host + ", port: " + port + ", from: flotilla@example.com}",
	}, map[string]string{"slack-token": "xoxb-1\n"})
	w.start()
	first := w.deploy("a", files{"a/c.yaml": configMap("a", "1")},
		subscribe("on-deployed.hook", "", "on-deployed.slack", "releases", "on-deployed.email", "team@example.com")).Status.Sync.Revision
	slack.await("xoxb-1 #releases", first[:7])
	mail.await("To: team@example.com", first[:7])
	hook.await(first)
	w.app("a", hasEmptyOutbox)

	// Two events wait for a service that is down, and outlast the process.
	hook.status.Store(http.StatusServiceUnavailable)
	second := w.pushSaying("Say \"hi\" to <!channel>\nBcc: someone@example.com", files{"a/c.yaml": configMap("a", "2")})
	w.app("a", synced, at(second), condition(v1alpha1.ConditionNotificationWarning, "hook", "503"))
	third := w.push(files{"a/c.yaml": configMap("a", "3")})
	w.app("a", synced, at(third), func(app *v1alpha1.Application) error {
		box := app.Annotations[v1alpha1.AnnotationOutbox]
		return expect(strings.Contains(box, "slack") || strings.Contains(box, "email"), false)
	})
	assert.Positive(t, w.metric(`flotilla_notifications_total{result="failed",service="hook"}`))
	w.kill()
	hook.status.Store(0)
	w.start()
	w.app("a", hasEmptyOutbox, noConditions)
	w.restart()
	w.settle("a")

	for _, received := range []*inbox{hook, slack, mail} {
		messages := received.all()
		require.Len(t, messages, 3)
		for i, revision := range []string{first, second, third} {
			assert.Contains(t, messages[i], revision[:7])
		}
	}
	var body struct{ Text string }
	require.NoError(t, json.Unmarshal([]byte(hook.all()[1]), &body))
	assert.Contains(t, body.Text, `Say "hi" to &lt;!channel>`)
	assert.Contains(t, slack.all()[1], "&lt;!channel&gt;")
	assert.NotContains(t, mail.all()[1], "\nBcc:")
}

func TestUsersOwnTriggersAndTemplatesWork(t *testing.T) {
	w, hook := newNotifyingWorld(t, map[string]string{
		"context":       "argocdUrl: https://cd.example.com",
		"subscriptions": "[{recipients: [hook], triggers: [on-live], selector: tier=web}]",
		"trigger.on-live": `[{when: "app.status.operationState.phase == 'Succeeded' && time.Now().Year() > 2000",
  oncePer: app.status.operationState.syncResult.revision, send: [live]}]`,
		"template.live": `webhook:
  hook:
    method: POST
    body: |
      {"text": "{{(call .repo.GetCommitMetadata .app.status.sync.revision).Message}}", "images": ["{{join "\", \"" (list "x" "y")}}"],
       "link": "{{.context.argocdUrl}}/{{.app.metadata.name}}", "project": "{{.appProject.metadata.name}}"}`,
		"trigger.broken": "[{when: '(('}]",
	})
	w.pushSaying(`A "quoted" word`, files{"a/c.yaml": configMap("a", "1"), "b/c.yaml": configMap("b", "1")})
	w.plane.apply(application("a", "metadata: {labels: {tier: web}}"), application("b", subscribe("broken.hook", "", "on-live.nowhere", "")))
	assert.JSONEq(t, `{"text": "A \"quoted\" word\n", "images": ["x", "y"], "link": "https://cd.example.com/a", "project": "default"}`, hook.await("link"))
	w.app("b", synced, condition(v1alpha1.ConditionNotificationWarning, "trigger.broken", `no service "nowhere"`))

	w.app("a", hasEmptyOutbox)
	output := w.flotilla(0, "notify", "test", "a", "--trigger", "on-live")
	assert.Contains(t, output, "To hook (the condition holds, and the controller has made this message already)")
	assert.Contains(t, output, "https://cd.example.com/a")
	assert.Len(t, hook.all(), 1)
	assert.Contains(t, w.flotilla(1, "notify", "test", "b", "--trigger", "on-created"), "nobody is subscribed")
	w.flotilla(0, "notify", "test", "b", "--trigger", "on-created", "--to", "hook", "--send")
	hook.await("/b has been created")
}

func TestTakeoverSendsNothingAgain(t *testing.T) {
	w, hook := newNotifyingWorld(t, map[string]string{
		"trigger.on-created":   "- {when: true, oncePer: app.metadata.name, send: [app-created]}",
		"template.app-created": "message: '{{.app.metadata.name}} is new'",
	})
	// The hash is the one that Argo CD's catalogue has for this condition.
	const state = `{"a:on-created:[0].X_5TO4MPCKAyY0ipFgr6_IraRNs:hook:":1700000000}`
	w.commit(folders("a", "b"))
	w.plane.apply(application("a", "spec: {source: {path: apps/a}}", subscribe("on-created.hook", ""),
		"metadata: {annotations: {notified.notifications.argoproj.io: '"+state+"'}}"))
	w.plane.apply(folderSet("spec: {template: {" + subscribe("on-created.hook", "") + "}}"))
	hook.await("b is new")
	w.app("b", synced, hasEmptyOutbox)
	w.plane.refreshSet()
	assert.JSONEq(t, state, w.settle("b", "a").Annotations[v1alpha1.AnnotationNotified])
	assert.Equal(t, []string{"b is new"}, hook.all())
}

func TestRetryAfterIsObeyedAndNoSecretShows(t *testing.T) {
	w, hook := newNotifyingWorld(t, nil)
	busy := w.webInbox()
	busy.status.Store(http.StatusTooManyRequests)
	w.plane.configureNotifications(map[string]string{
		"service.webhook.hook": "url: " + hook.address,
		"service.webhook.busy": "url: " + busy.address + "?retry-after=3600",
		"service.teams":        "recipientUrls: {team: 'http://127.0.0.1:1/$path'}",
	}, map[string]string{"path": "hidden-path"})
	w.launch([]string{"a", "b"}, subscribe("on-deployed.hook", "", "on-deployed.busy", "", "on-deployed.teams", "team"))

	// By its third failure the service that does not answer has been tried again twice, and the busy one must not have been.
	w.await(func() error {
		return expect(w.metric(`flotilla_notifications_total{result="failed",service="teams"}`) >= 3, true)
	})
	assert.EqualValues(t, 1, busy.refused.Load())
	assert.Len(t, hook.all(), 2, "a dead service holds up no other")
	app := w.app("a", condition(v1alpha1.ConditionNotificationWarning))
	assert.NotContains(t, w.inline(app)+w.controller.Log(), "hidden-path")
}

func TestTriggersForWhatOnlyFlotillaKnows(t *testing.T) {
	w, hook := newNotifyingWorld(t, nil)
	p := &pipeline{world: w, prod: w.in("$NS-prod")}
	w.commit(folders("a", "b"))
	p.prodFollowsStaging("promotion: {manual: true}")
	w.plane.edit("appssources/shop", subscribe("hook", "", "on-pinned.hook", "", "on-promotion-waiting.hook", "", "on-promoted.hook", ""))
	hook.await("a-staging is live and Healthy")
	hook.await("a-prod waits for a person", "flotilla promote a --to prod")
	w.flotilla(0, "promote", "a", "--to", "prod")
	hook.await("a-prod has been promoted")

	w.app("a-staging", synced, at(w.push(files{"apps/a/config.yaml": configMap("a", "2")})))
	w.flotilla(0, "app", "rollback", "a-staging", "--reason", "errors")
	hook.await("a-staging no longer follows git", "errors")

	w.plane.edit("appssources/shop", "metadata: {annotations: {flotilla.dev/max-deletions: '0'}}")
	w.push(files{"apps/b": removed})
	hook.await("AppsSource", "holds a deletion", "flotilla approve appssource/"+w.plane.namespace+"/shop,")
	w.push(files{"apps/a/.argocd-app": "unknown: key"})
	hook.await("AppsSource", "fails: ", ".argocd-app")
	assert.Len(t, hook.matching("holds a deletion"), 1)
}

func TestDeletedAppIsAnnounced(t *testing.T) {
	w, hook := newNotifyingWorld(t, nil)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, cascading, subscribe("on-deleted.hook", "", "on-sync-running.hook", ""))
	hook.await("is syncing")
	w.plane.delete("applications/a")
	hook.await("is being deleted")
}

func TestTeamsOwnNotificationsCannotReadTheControlPlanesSecret(t *testing.T) {
	w := newIdleWorld(t)
	hook := w.webInbox()
	w.plane.configureNotifications(nil, map[string]string{"token": "of-the-admins"})
	w.configureNotifications(map[string]string{
		"service.webhook.own": "url: " + hook.address,
		"service.awssqs":      "queue: q",
		"trigger.always":      "[{when: true, send: [peek]}]",
		"template.peek":       `message: 'token {{.secrets.token | toString}}, own {{printf "%s" .secrets.own}}'`,
	}, map[string]string{"own": "of-the-team"})
	w.plane.apply(project("team", "spec: {sourceNamespaces: [$NS]}"))
	w.start("--application-namespaces", w.namespace, "--self-service-notification-enabled")
	w.commit(files{"a/c.yaml": configMap("a", "1")})
	w.apply(application("a", "spec: {project: team}", subscribe("always.own", "", "always.awssqs", "")))

	assert.NotContains(t, hook.await("own of-the-team"), "of-the-admins")
	w.awaitApp("a", condition(v1alpha1.ConditionNotificationWarning, "a team may not use awssqs"))
}

func TestUnsubscribingEndsTheTriesOfAFailingMessage(t *testing.T) {
	w, hook := newNotifyingWorld(t, nil)
	hook.status.Store(http.StatusServiceUnavailable)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, subscribe("on-deployed.hook", ""))
	w.app("a", condition(v1alpha1.ConditionNotificationWarning, "503"))
	w.plane.edit("applications/a", "metadata: {annotations: {notifications.argoproj.io/subscribe.on-deployed.hook: null}}")
	w.app("a", hasEmptyOutbox, noConditions)
	w.await(func() error { return expect(w.metric(`flotilla_notifications_queued{service="hook"}`), 0) })
}
