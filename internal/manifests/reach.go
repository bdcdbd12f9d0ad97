package manifests

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// An app's reach is all that its render could read from its own sources. A render that fails stops short of that,
// and an object may move into the part that it did not come to. So a failed render depends on the whole reach.
// Where the reach cannot be told, it is the whole repository, since too much can only hold a prune.

// maxReachEntries bounds the files and folders that are looked at for one source.
const maxReachEntries = 20_000

var errUnknownReach = errors.New("only a render can tell what the source reads")

// RecordReach notes the reach of a request in a recorder. It opens no repository but those of the request's sources.
func RecordReach(ctx context.Context, request *Request, recorder *readset.Recorder) {
	snapshots := make([]*source.Snapshot, len(request.Sources))
	lenders := map[string]*source.Snapshot{}
	for i, ref := range request.Refs() {
		snapshots[i], _ = recorder.Snapshot(ctx, ref) // The recorder notes a failure, and its end counts as a change.
		if name := request.Sources[i].Ref; name != "" {
			lenders["$"+name] = snapshots[i]
		}
	}

	for i, snapshot := range snapshots {
		spec := &request.Sources[i]
		if snapshot == nil || spec.OnlyLendsFiles() {
			continue
		}
		walk := &reachWalk{
			recorded: snapshot,
			files:    snapshot.Observed(nil),
			lenders:  lenders,
			repoURL:  spec.RepoURL,
			visited:  sets.New[string](),
		}
		err := walk.addSource(spec)
		if err != nil || request.mayHaveSkippedPlugin(spec) {
			dependOnEverything(snapshot)
		}
	}
}

// mayHaveSkippedPlugin is true if a plugin, which may read any file, could be waiting behind a source that fails.
// A plugin that was called has recorded its inputs.
func (r *Request) mayHaveSkippedPlugin(spec *v1alpha1.ApplicationSource) bool {
	return len(r.Sources) > 1 && (spec.Plugin != nil || r.Plugins.Formerly > 0)
}

func dependOnEverything(snapshot *source.Snapshot) {
	if snapshot.DependOn(".") != nil {
		snapshot.Revision()
	}
}

// reachWalk finds the reach of one source.
type reachWalk struct {
	// files is recorded without its recorder. One hash stands for a whole folder, so the walk's own reads are not kept.
	recorded, files *source.Snapshot
	// lenders holds the sources that value files can name as $ref. One that did not answer is nil.
	lenders map[string]*source.Snapshot
	repoURL string

	// dir is the source's folder, and jsonnetLibs are the further folders in which Jsonnet looks for an import.
	dir         string
	jsonnetLibs []string
	visited     sets.Set[string]
}

func (w *reachWalk) addSource(spec *v1alpha1.ApplicationSource) error {
	dir, info, err := w.recorded.Resolve(path.Clean(spec.Path))
	if spec.Chart != "" && !strings.HasPrefix(spec.RepoURL, "oci://") {
		dir, info, err = w.recorded.Resolve(".")
	}
	if leadsNowhere(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return w.add(dir)
	}
	w.dir = dir

	entries, err := w.recorded.ReadDir(dir)
	if err != nil {
		return err
	}
	overrides, err := w.readOverrides(entries)
	if err != nil {
		return err
	}
	specs := append([]*v1alpha1.ApplicationSource{spec}, overrides...)
	for _, each := range specs {
		if each.Directory != nil {
			w.jsonnetLibs = append(w.jsonnetLibs, each.Directory.Jsonnet.Libs...)
		}
	}
	for _, each := range specs {
		if err := w.addFilesNamedBy(each); err != nil {
			return err
		}
	}

	if mayReadSubfolders(specs, entries) {
		return w.add(dir)
	}
	// The subfolders of a plain directory are often other apps, whose prunes it must not hold.
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		if err := w.add(path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// readOverrides reads the files such as .argocd-source.yaml, which can set any option of a tool.
func (w *reachWalk) readOverrides(entries []fs.DirEntry) ([]*v1alpha1.ApplicationSource, error) {
	var overrides []*v1alpha1.ApplicationSource
	for _, entry := range entries {
		if isOverride, _ := path.Match(".argocd-source*.yaml", entry.Name()); !isOverride {
			continue
		}
		text, err := w.files.ReadFile(path.Join(w.dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		encoded, err := document.First(entry.Name(), text)
		if err != nil {
			return nil, err
		}
		if encoded == nil {
			continue
		}
		override := &v1alpha1.ApplicationSource{}
		if err := json.Unmarshal(encoded, override); err != nil {
			return nil, err
		}
		overrides = append(overrides, override)
	}
	return overrides, nil
}

func mayReadSubfolders(specs []*v1alpha1.ApplicationSource, entries []fs.DirEntry) bool {
	hasOptionsThatDo := slices.ContainsFunc(specs, func(spec *v1alpha1.ApplicationSource) bool {
		recurses := spec.Directory != nil && spec.Directory.Recurse
		return recurses || spec.Helm != nil || spec.Kustomize != nil || spec.Plugin != nil
	})
	return hasOptionsThatDo || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return includesFolders(entry.Name()) })
}

func (w *reachWalk) addFilesNamedBy(spec *v1alpha1.ApplicationSource) error {
	for _, entry := range FilesNamedBy(spec) {
		if err := w.addNamedFile(entry); err != nil {
			return err
		}
	}
	return nil
}

// addNamedFile takes an entry such as one of helm.valueFiles.
func (w *reachWalk) addNamedFile(entry string) error {
	name, isInRepository := repositoryPathOf(entry)
	if !isInRepository {
		return nil
	}
	first, rest, _ := strings.Cut(name, "/")
	lender, isLent := w.lenders[first]
	switch {
	case isLent && lender == nil:
		return nil
	case isLent:
		if lender.DependOn(path.Join(".", fixedPartOf(rest))) != nil {
			dependOnEverything(lender)
		}
		return nil
	case path.IsAbs(name):
		return w.add(path.Join(".", fixedPartOf(name)))
	}
	return w.add(path.Join(w.dir, fixedPartOf(name)))
}

// add records a file or a folder, and all that it leads to.
func (w *reachWalk) add(name string) error {
	resolved, info, err := w.recorded.Resolve(name)
	if leadsNowhere(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if w.visited.Has(resolved) {
		return nil
	}
	if err := w.recorded.DependOn(resolved); err != nil {
		return err
	}
	return w.visit(resolved, info.Mode())
}

// leadsNowhere is true of a path that no render can read. The recorder has noted what could change that.
func leadsNowhere(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, source.ErrOutside)
}

// visit looks for the ways out of a path that is recorded already.
func (w *reachWalk) visit(name string, mode fs.FileMode) error {
	if w.visited.Has(name) {
		return nil
	}
	w.visited.Insert(name)
	switch {
	case name == ".":
		// The whole repository is recorded, so nothing lies outside.
		return nil
	case w.visited.Len() > maxReachEntries:
		return errUnknownReach
	case mode&fs.ModeSymlink != 0:
		return w.visitLink(name)
	case !mode.IsDir():
		return w.addPathsIn(name)
	}

	entries, err := w.files.ReadDir(name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.visit(path.Join(name, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (w *reachWalk) visitLink(name string) error {
	if err := w.add(name); err != nil {
		return err
	}
	if !w.isFile(name) {
		return nil
	}
	// A linked kustomization names its paths from where the link is.
	return w.addPathsIn(name)
}

func (w *reachWalk) isFile(name string) bool {
	info, err := w.files.Stat(name)
	return err == nil && !info.IsDir()
}

// addPathsIn follows the paths that a file mentions.
func (w *reachWalk) addPathsIn(name string) error {
	if !mayMentionPaths(name) {
		return nil
	}
	data, err := w.files.ReadFile(name)
	if err != nil {
		return err
	}
	text, err := document.Text(data)
	if err != nil {
		text = data
	}
	if isKustomization(name) && mentionsRepository(string(text), w.repoURL) {
		// A remote base may be any folder of this very repository.
		return errUnknownReach
	}

	for _, target := range w.pathsIn(name, string(text)) {
		if err := w.add(target); err != nil {
			return err
		}
	}
	return nil
}

// pathsIn gives its paths from the root of the repository.
func (w *reachWalk) pathsIn(name, text string) []string {
	dir := path.Dir(name)
	var targets []string
	if isJsonnet(name) {
		searched := append([]string{dir, w.dir}, w.jsonnetLibs...)
		for _, imported := range jsonnetImportsIn(text) {
			for _, folder := range searched {
				targets = append(targets, path.Join(".", folder, imported))
			}
		}
		return targets
	}

	for _, mentioned := range upwardPathsIn(text) {
		target := path.Join(dir, mentioned)
		// Other YAML may configure a Kustomize generator, which reads files. A folder there is just text, as in a script's "cd ..".
		if includesFolders(name) || w.isFile(target) {
			targets = append(targets, target)
		}
	}
	return targets
}
