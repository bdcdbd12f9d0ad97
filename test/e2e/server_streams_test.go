package e2e_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// podLogs is a kubelet whose pods write what the test says. Each log starts with "POD starts".
type podLogs struct {
	mu    sync.Mutex
	byPod map[string]chan string
}

// endOfLog stands for a container's exit.
const endOfLog = "<end>"

func (p place) serveScriptedLogs() *podLogs {
	logs := &podLogs{byPod: map[string]chan string{}}
	p.cluster.ServeLogs(p.w, p.w.namespace, func(out http.ResponseWriter, r *http.Request) {
		pod := path.Base(path.Dir(r.URL.Path))
		for line := pod + " starts"; line != endOfLog; {
			fmt.Fprintln(out, line)
			out.(http.Flusher).Flush()
			select {
			case line = <-logs.of(pod):
			case <-r.Context().Done():
				return
			}
		}
	})
	return logs
}

func (l *podLogs) of(pod string) chan string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byPod[pod] == nil {
		l.byPod[pod] = make(chan string, 10)
	}
	return l.byPod[pod]
}

func (p place) recordEvent(name, about, message string) {
	p.apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s}, reason: Noted, type: Warning, message: %q,
  involvedObject: {namespace: %s, uid: %s}}`, name, message, p.namespace, p.uid(about)))
}

// awaitMessage gives all that a stream sends, up to the first message that has the words.
func awaitMessage(t *testing.T, stream *harness.Stream, words string) (received string) {
	t.Helper()
	for {
		message := stream.Next()
		received += message
		require.NotEmpty(t, message, "the stream ended after %s", received)
		if strings.Contains(message, words) {
			return received
		}
	}
}

func (w *world) signInToReadLogs() *harness.Page {
	w.grant("staff", "logs")
	return w.signInAs("viewer")
}

func TestServerMasksDecryptedValuesInWhatPodsSay(t *testing.T) {
	w := newWorld(t)
	logs := w.serveScriptedLogs()
	page := w.signInToReadLogs()
	key := harness.NewAgeKey(t)
	w.plane.apply(key.Secret("keys", "default"))
	encrypted := func(value string) files { return files{"a/c.yaml": key.EncryptData(configMap("a", value))} }
	w.commit(files{"a/web.yaml": deployment("web")})
	w.deploy("a", encrypted("zebra-first"))
	w.runPods("web", "web-1")
	app := w.expand("/api/apps/$PLANE/a")

	w.recordEvent("pull", "pods/web-1", "cannot pull zebra-first")
	assert.Contains(t, page.Open(app+w.expand("/events?object=:Pod:$NS/web-1")).Next(), "cannot pull ***")
	w.setStatus("pods/web-1", "{phase: Failed, message: evicted for zebra-first}")
	assert.NotContains(t, awaitMessage(t, page.Open(app+"/objects"), "evicted for ***"), "zebra")

	log := page.Open(app + "/logs")
	assert.Contains(t, log.Next(), "web-1 starts")
	logs.of("web-1") <- "uses zebra-first"
	assert.Contains(t, log.Next(), `"uses ***"`)
	w.app("a", synced, idle, at(w.push(encrypted("zebra-second"))))
	logs.of("web-1") <- "swaps zebra-first for zebra-second"
	assert.Contains(t, log.Next(), `"swaps *** for ***"`)

	// A commit that does not render keeps nobody from the Events, and the version before the deployed one is still masked.
	w.push(files{"a/bad.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {"})
	w.app("a", condition("ComparisonError"))
	w.recordEvent("again", "pods/web-1", "still no zebra-second")
	events := page.Open(app + w.expand("/events?object=:Pod:$NS/web-1")).Next()
	assert.NoError(t, says(events, []string{"cannot pull ***", "still no ***"}))
}

func TestServerKeepsAnOpenLogCurrent(t *testing.T) {
	w := newWorld(t)
	logs := w.serveScriptedLogs()
	page := w.signInToReadLogs()
	w.deploy("a", files{"a/all.yaml": join(deployment("web"), secretWith("first-password"))}, manual, "operation: {sync: {}}")
	w.runPods("web", "web-1")
	// With no controller, only the watch on the Secret can tell of its rotation.
	w.kill()
	log := page.Open(w.expand("/api/apps/$PLANE/a/logs"))
	assert.Contains(t, log.Next(), "web-1 starts")

	w.edit("secrets/login", "stringData: {password: second-password}")
	logs.of("web-1") <- "swaps first-password for second-password"
	assert.Contains(t, log.Next(), `"swaps *** for ***"`)

	w.apply(pod("web-2", w.ownedBy("replicasets/web")))
	assert.Contains(t, log.Next(), "web-2 starts", "the first pod's lines are not sent again")
	logs.of("web-1") <- endOfLog
	w.setStatus("pods/web-1", `{containerStatuses: [{name: main, image: web, imageID: "", ready: true, restartCount: 1, state: {running: {}}}]}`)
	assert.Contains(t, log.Next(), "web-1 starts")

	// This time the container goes on running.
	logs.of("web-1") <- endOfLog
	assert.Contains(t, log.Next(), "broke off")
	assert.Contains(t, log.Next(), "web-1 starts")
}

func TestServerMasksWhatIsLiveInADecryptedField(t *testing.T) {
	w := newWorld(t)
	page := w.signInToReadLogs()
	key := harness.NewAgeKey(t)
	w.plane.apply(key.Secret("keys", "default"))
	w.deploy("a", files{"a/web.yaml": deployment("web"), "a/c.yaml": key.EncryptData(configMap("a", "zebra-first"))}, manual, "operation: {sync: {}}")
	w.runPods("web", "web-1")

	// No revision that the status names has this value, as after a sync that failed halfway and was followed by another.
	w.edit("configmaps/a", "data: {value: zebra-forgotten}")
	w.recordEvent("pull", "pods/web-1", "cannot pull zebra-forgotten")
	assert.Contains(t, page.Open(w.expand("/api/apps/$PLANE/a/events?object=:Pod:$NS/web-1")).Next(), "cannot pull ***")
}

func TestServerSendsEventsAndFreezesAsTheyCome(t *testing.T) {
	w := newWorld(t)
	server := w.startServer("")
	w.plane.grant("staff", "viewer")
	page := must(server.SignIn(w.expand("ann+$NS-staff")))
	w.plane.apply(project("team"))
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, inTeam)
	w.kill()
	app := w.expand("/api/apps/$PLANE/a")
	audit := w.cluster.Audit(w, server.User.Name)

	var viewers []*harness.Stream
	for range 3 {
		events := page.Open(app + w.expand("/events?object=:ConfigMap:$NS/a"))
		assert.JSONEq(t, `{"events": []}`, events.Next())
		viewers = append(viewers, events)
	}
	w.recordEvent("news", "configmaps/a", "it has happened")
	for _, events := range viewers {
		assert.Contains(t, events.Next(), "it has happened")
	}
	ofApp := page.Open(app + "/events")
	ofApp.Next()
	w.plane.recordEvent("news", "applications/a", "so has this")
	awaitMessage(t, ofApp, "so has this")

	freeze := page.Open(app + "/freeze")
	assert.JSONEq(t, `{"message": ""}`, freeze.Next())
	until := time.Now().Add(8 * time.Second).UTC().Format(time.RFC3339)
	w.plane.edit("appprojects/team", `metadata: {annotations: {flotilla.dev/freeze: '{"reason": "an outage", "until": "`+until+`"}'}}`)
	assert.Contains(t, freeze.Next(), "an outage")
	aboutEvents := func() []localcluster.Request {
		return slices.DeleteFunc(slices.Clone(audit.Requests()), func(r localcluster.Request) bool { return r.ObjectRef.Resource != "events" })
	}
	assert.JSONEq(t, `{"message": ""}`, freeze.Next(), "it has expired")

	// The wait for a second expiry is the time at rest.
	atRest := aboutEvents()
	require.NotEmpty(t, atRest)
	until = time.Now().Add(5 * time.Second).UTC().Format(time.RFC3339)
	w.plane.edit("appprojects/team", `metadata: {annotations: {flotilla.dev/freeze: '{"reason": "a drill", "until": "`+until+`"}'}}`)
	awaitMessage(t, freeze, `""`)
	assert.Len(t, aboutEvents(), len(atRest))
}
