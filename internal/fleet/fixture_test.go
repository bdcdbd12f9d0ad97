package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	repository      = "https://git.test/shop"
	otherRepository = "https://git.test/office"
	cluster         = v1alpha1.InClusterServer
	otherCluster    = "https://other.test"
)

var (
	login = resource.NewKey(resource.Secret, "shop", "login")
	token = resource.NewKey(resource.Secret, "shop", "token")
	set   = Parent{Kind: v1alpha1.KindApplicationSet, Name: named("set")}
	ready = children.Progress{Known: true, Target: "output", Synced: true, Healthy: true}

	errBroken = errors.New("the manifest is malformed")
)

func named(name string) Name { return Name{Namespace: "argocd", Name: name} }

// world is a Fleet, the repositories that it reads, and the reconcilers that it wakes.
// Each app and each parent reads the one file that has its name.
type world struct {
	*Fleet
	t    *testing.T
	apps map[string]*v1alpha1.Application

	files   fstest.MapFS
	commits int
	newest  *source.Snapshot

	mu    sync.Mutex
	woken []string
	// onWake, if set, runs in place of a reconcile that starts at once.
	onWake func()
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, apps: map[string]*v1alpha1.Application{}, files: fstest.MapFS{}}
	current := settings.New("argocd", nil, nil)
	w.Fleet = New(Options{
		Settings:      func() *settings.Settings { return current },
		Sources:       w,
		AwaitDelivery: func() {},
		Serves:        func(namespace string) bool { return namespace == "argocd" },
		WakeApp:       w.noteWake,
		WakeParent:    func(parent Parent) { w.noteWake(parent.Name) },
	})
	w.push()
	return w
}

// settledWorld has apps that have all rendered, and have nothing to prune.
func settledWorld(t *testing.T, names ...string) *world {
	w := newWorld(t)
	for _, name := range names {
		w.create(name, repository)
		w.render(name)
		w.Changes.NothingToPrune(named(name))
	}
	w.takeWoken()
	return w
}

func (w *world) noteWake(name Name) {
	w.mu.Lock()
	w.woken = append(w.woken, name.Name)
	w.mu.Unlock()
	if w.onWake != nil {
		w.onWake()
	}
}

// takeWoken lists who was woken since the last call.
func (w *world) takeWoken() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	woken := w.woken
	w.woken = nil
	slices.Sort(woken)
	return slices.Compact(woken)
}

// Snapshot implements source.Provider. All repositories have the same files.
func (w *world) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	ref.Revision = fmt.Sprint(ref.URL, "@", w.commits)
	return source.WithFolders(map[string]*source.Snapshot{ref.URL: w.newest}, nil).Snapshot(ctx, ref)
}

// push changes some files, and returns the news without telling the fleet.
func (w *world) push(paths ...string) source.Change {
	w.commits++
	change := source.Change{Ref: source.Ref{URL: repository}}
	for _, path := range paths {
		w.files[path] = &fstest.MapFile{Data: fmt.Append(nil, w.commits)}
		change.Facts = append(change.Facts, source.Fact{Aspect: source.Content, Path: path}, source.Fact{Aspect: source.Presence, Path: path})
	}
	folder := w.t.TempDir()
	require.NoError(w.t, os.CopyFS(folder, w.files))
	var err error
	w.newest, err = source.OpenFolder(folder, source.DefaultLimits())
	require.NoError(w.t, err)
	return change
}

func (w *world) commit(paths ...string) { w.SourceChanged(w.t.Context(), w.push(paths...)) }

func (w *world) read(url, path string) (reads *readset.Set, revision string) {
	recorder := readset.NewRecorder(w)
	snapshot, err := recorder.Snapshot(w.t.Context(), source.Ref{URL: url})
	require.NoError(w.t, err)
	_, _ = snapshot.ReadFile(path) // That a file is missing is a read too.
	return recorder.Set(), snapshot.Revision()
}

// define makes an app of which the fleet has yet to hear.
func (w *world) define(name, url string) *v1alpha1.Application {
	w.apps[name] = &v1alpha1.Application{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: name, UID: types.UID(name), Generation: 1},
		Spec: v1alpha1.ApplicationSpec{
			Source:      &v1alpha1.ApplicationSource{RepoURL: url, Path: name},
			Destination: v1alpha1.ApplicationDestination{Server: cluster},
		},
	}
	return w.apps[name]
}

func (w *world) create(name, url string) { w.Observe(w.define(name, url)) }

// edit changes an app's spec, and does not tell the fleet.
func (w *world) edit(name, url string) *v1alpha1.Application {
	app := w.apps[name].DeepCopy()
	app.Generation++
	app.Spec.Source.RepoURL = url
	w.apps[name] = app
	return app
}

func (w *world) remove(name string) { w.Remove(named(name), w.apps[name].UID) }

// reconcile is a render that has read its sources, and has yet to end.
type reconcile struct {
	world  *world
	app    *v1alpha1.Application
	ticket Ticket
	result Render
}

func (w *world) begin(name string) *reconcile {
	app := w.apps[name]
	ticket := w.Begin(app)
	reads, revision := w.read(app.Spec.Source.RepoURL, name)
	result := Render{Reads: reads, Revisions: []string{revision}, Declared: Declared{Cluster: cluster}}
	return &reconcile{world: w, app: app, ticket: ticket, result: result}
}

func (r *reconcile) end() Ticket {
	r.world.Rendered(r.world.t.Context(), r.ticket, r.app, r.result)
	return r.ticket
}

func (w *world) render(name string, declared ...resource.Key) Ticket {
	return w.renderTo(name, Declared{Cluster: cluster, Keys: declared})
}

func (w *world) renderTo(name string, declared Declared) Ticket {
	running := w.begin(name)
	running.result.Declared = declared
	return running.end()
}

func (w *world) failToRender(name string) {
	running := w.begin(name)
	running.result.Err = errBroken
	running.end()
}

// generate is a whole reconcile of the set, whose generator reads a repository.
func (w *world) generate() {
	ticket := w.Renders.BeginParent(set)
	reads, _ := w.read(repository, "set")
	w.ParentReads(w.t.Context(), set, reads)
	w.Renders.ParentDone(ticket, 1)
}

func (w *world) awaitedBy(name string) string { return w.Renders.Awaited(named(name), false) }
