package e2e_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const removed = gitserver.Removed

var patience = flag.Duration("patience", 90*time.Second, "how long a test waits for a condition")

type files = gitserver.Files

var worlds atomic.Int64

// world is one test's installation. In all text that it is given, $REPO stands
// for its repository, $PLANE for its control plane and $NS for a namespace to deploy to.
type world struct {
	*testing.T
	place
	plane        place
	installation *harness.Installation
	controller   *harness.Controller
	flags        []string
	git          *gitserver.Server
	repo         *gitserver.Repo
}

// newWorld starts a controller with these flags.
func newWorld(t *testing.T, flags ...string) *world {
	w := newIdleWorld(t)
	w.start(flags...)
	return w
}

func newIdleWorld(t *testing.T) *world {
	t.Parallel()
	return newWorldIn(t, cluster)
}

func newWorldIn(t *testing.T, in *localcluster.Cluster) *world {
	id := fmt.Sprintf("t%d", worlds.Add(1))
	w := &world{T: t, git: gitserver.Start(t)}
	w.repo = w.git.NewRepo("repo")
	w.installation = harness.Install(t, binary, in, id+"-plane")
	w.place = place{w: w, cluster: in, namespace: id}
	w.plane = place{w: w, cluster: in, namespace: w.installation.Namespace}
	w.create()
	w.configure(nil)
	return w
}

func (w *world) start(flags ...string) {
	controller := w.installation.Start(flags...)
	w.controller = controller
	w.flags = flags
	w.Cleanup(func() {
		log := controller.Log()
		if w.Failed() || strings.Contains(log, "panic") {
			w.Errorf("the controller's log:\n%s", log)
		}
	})
}

func (w *world) kill() { _ = w.controller.Stop(os.Kill) }

func (w *world) restart() {
	w.kill()
	w.start(w.flags...)
}

func (w *world) expand(text string) string {
	return strings.NewReplacer("$REPO", w.repo.URL, "$PLANE", w.plane.namespace, "$NS", w.namespace).Replace(text)
}

// configure replaces argocd-cm. The installationID keeps the tests' apps apart, although they share names.
func (w *world) configure(settings map[string]string) {
	data := map[string]string{"installationID": w.namespace}
	for key, value := range settings {
		data[key] = value
	}
	w.plane.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\ndata: " + w.inline(data))
}

func (w *world) inline(value any) string {
	encoded, err := yaml.Marshal(value)
	require.NoError(w, err)
	encoded, err = yaml.YAMLToJSON(encoded)
	require.NoError(w, err)
	return string(encoded)
}

// secret stores a repository, repo-creds or cluster Secret.
func (w *world) secret(name, kind string, data map[string]string) {
	w.plane.apply(fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {name: %s, labels: {argocd.argoproj.io/secret-type: %s}}
stringData: %s`, name, kind, w.inline(data)))
}

func (w *world) commit(changes files) string {
	expanded := files{}
	for name, content := range changes {
		expanded[name] = w.expand(content)
	}
	return w.repo.Commit(expanded)
}

// push commits, and tells the controller.
func (w *world) push(changes files) string {
	w.Helper()
	revision := w.commit(changes)
	w.controller.Pushed(w.repo.URL)
	return revision
}

func (w *world) await(check func() error) {
	w.Helper()
	scope.Await(w, *patience, check)
}

// audit follows the controller's requests from now on.
func (w *world) audit() *localcluster.Audit { return w.cluster.Audit(w, w.installation.User.Name) }

// writes lists the writes to anything but Flotilla's own kinds, its key and Events.
func writes(audit *localcluster.Audit) []localcluster.Request {
	return slices.DeleteFunc(slices.Clone(audit.Requests()), func(r localcluster.Request) bool {
		own := []string{"applications", "applicationsets", "appssources", "appprojects", "events"}
		return !r.IsWrite() || slices.Contains(own, r.ObjectRef.Resource) || r.ObjectRef.Name == "flotilla-memo-key"
	})
}

// metric reads one sample, which is zero if it is absent.
func (w *world) metric(sample string) (value float64) {
	page, err := w.controller.Get(w.controller.MetricsURL)
	require.NoError(w, err)
	for line := range strings.Lines(page) {
		if number, found := strings.CutPrefix(line, sample+" "); found {
			_, err := fmt.Sscan(number, &value)
			require.NoError(w, err)
		}
	}
	return value
}
