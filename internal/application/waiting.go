package application

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"path"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/kubejson"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// A new process takes a second or two to check the memos of ten thousand apps, and a commit may be waiting for the last of them.
// Git has a hash for each folder, so most such apps can be found far sooner. That decides only the order, and so needs no seal.

// PutWaitingCommitsFirst marks and returns the apps whose own folders have changed since their memos, as far as their
// repositories have been fetched. Call it before they are woken.
func (r *Reconciler) PutWaitingCommitsFirst(apps []*v1alpha1.Application) (waiting []types.NamespacedName) {
	fetched := r.Hub.Fetched()
	haveChanged := parallel.Map(runtime.GOMAXPROCS(0), apps, func(app *v1alpha1.Application) bool {
		return foldersHaveChanged(app, fetched)
	})
	for i, app := range apps {
		if !haveChanged[i] {
			continue
		}
		name := client.ObjectKeyFromObject(app)
		found, _ := r.records.LoadOrStore(name, &record{})
		found.(*record).hasNews.Store(true)
		waiting = append(waiting, name)
	}
	return waiting
}

// foldersHaveChanged is false if that cannot be told yet.
func foldersHaveChanged(app *v1alpha1.Application, fetched source.Fetched) bool {
	var stored struct {
		Folders string `json:"folders"`
	}
	_, encoded, _ := strings.Cut(app.Annotations[v1alpha1.AnnotationMemo], " ")
	if kubejson.Unmarshal([]byte(encoded), &stored) != nil || stored.Folders == "" {
		return false
	}
	folders := digestFolders(&manifests.Request{Sources: app.Spec.AllSources()}, fetched.Of)
	return folders != "" && folders != stored.Folders
}

// foldersNow is for the memo of an app that has just been rendered.
func (p *pass) foldersNow(ctx context.Context, request *manifests.Request) string {
	return digestFolders(request, func(ref source.Ref) *source.Snapshot {
		snapshot, _ := p.Hub.Snapshot(ctx, ref) // Without one, the memo gives no hint.
		return snapshot
	})
}

// digestFolders stands for the folders that an app's git sources name. It is empty if one of them is not known.
func digestFolders(request *manifests.Request, snapshotOf func(source.Ref) *source.Snapshot) string {
	const length = 6
	var hashes []byte
	for i, ref := range request.Refs() {
		folder := request.Sources[i].Path
		if !ref.IsGit() || folder == "" {
			continue
		}
		snapshot := snapshotOf(ref)
		if snapshot == nil {
			return ""
		}
		hash, err := snapshot.Hash(source.Fact{Aspect: source.Subtree, Path: path.Clean(folder)})
		if err != nil {
			return ""
		}
		hashes = append(hashes, hash[:]...)
	}
	if hashes == nil {
		return ""
	}
	sum := sha256.Sum256(hashes)
	return base64.RawURLEncoding.EncodeToString(sum[:length])
}
