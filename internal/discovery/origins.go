package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gobwas/glob"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
)

// This file finds the evidence in a repository. It follows each Application or Flux Kustomization
// to the folder that it deploys, because that folder may hold more, and because what nothing deploys may be a leftover.

const (
	maxEvidenceRenders = 200
	maxEvidenceTime    = 2 * time.Minute
)

var errTooMuchToRender = fmt.Errorf("the evidence exceeds the limit of %d charts and kustomizations, or of %s", maxEvidenceRenders, maxEvidenceTime)

// origin is where evidence comes from: a file that stands alone, a kustomization or a chart.
type origin struct {
	evidence.Findings
	// path is that of the file or the folder.
	path   string
	folder *folder
	isFile bool
	// deployedBy is true if another origin deploys this one, and deploysItself if it does so itself.
	deployedByOther, deploysItself bool
	// deploysOthers is true of an app-of-apps.
	deploysOthers bool
}

// originFinder is one search of one layout.
type originFinder struct {
	*layout
	reader *evidence.Reader
	// isApplicationFile says which files are Applications to make, and so no evidence.
	isApplicationFile func(name string) bool

	origins []*origin
	// byKey holds each origin by its path, and for a chart or a kustomization by the options that it was rendered with.
	byKey      map[string]*origin
	wasRead    map[*folder]bool
	renders    int
	renderedBy time.Time
}

func (l *layout) findOrigins(url string, isApplicationFile, isEnvironment func(string) bool) ([]*origin, *evidence.Reader) {
	f := &originFinder{
		layout:            l,
		reader:            &evidence.Reader{URL: url, Files: exactFS{l}},
		isApplicationFile: isApplicationFile,
		byKey:             map[string]*origin{},
		wasRead:           map[*folder]bool{},
		renderedBy:        time.Now().Add(maxEvidenceTime),
	}
	var all traits
	for _, found := range l.traitsByFile {
		all |= found
	}
	if !all.has(isEvidence) {
		return nil, f.reader
	}
	if all.has(hasKustomizations) {
		f.noteFluxSources()
	}

	listed := l.listedFiles()
	folders := slices.DeleteFunc(slices.Clone(l.folders), func(d *folder) bool { return isBesideThePoint(d, isEnvironment) })
	for _, d := range folders {
		for _, name := range d.manifestFiles() {
			if !listed[name] {
				f.readFile(name, d)
			}
		}
	}
	// Charts and kustomizations come last, since an Application may have said how they are rendered.
	for _, d := range folders {
		isComponent := d.kustomization != nil && d.kustomization.component
		if d.hasTool() && d.usedBy == "" && !f.wasRead[d] && !isComponent {
			f.readUnnamedFolder(d)
		}
	}
	return f.origins, f.reader
}

// isBesideThePoint is true of samples and of other people's files. They count only if something deploys them.
func isBesideThePoint(d *folder, isListed func(string) bool) bool {
	names := segments(d.path)
	for i, name := range names {
		isEnvironment := isListed(name) || (i > 0 && isClusterParent(names[i-1]))
		isSample := slices.Contains(auxiliaryNames, name) || slices.Contains([]string{"testdata", "vendor", "node_modules"}, name)
		if isSample && !isEnvironment {
			return true
		}
	}
	return false
}

func (f *originFinder) noteFluxSources() {
	for _, d := range f.folders {
		for _, name := range d.manifestFiles() {
			if f.traitsOfFile(name).has(hasFluxSource) {
				content, _ := f.readExactly(name) // Without the file, its source is taken for this repository.
				f.reader.NoteFluxSources(name, content)
			}
		}
	}
}

// listedFiles holds the files that a kustomization uses, as resources or as patches.
func (l *layout) listedFiles() map[string]bool {
	listed := map[string]bool{}
	for _, d := range l.folders {
		if d.kustomization == nil {
			continue
		}
		for _, entry := range d.kustomization.uses {
			if name := path.Join(d.path, entry); l.traitsByFile[name].has(isEvidence) {
				listed[name] = true
			}
		}
	}
	return listed
}

// readFile returns nil for a file that holds no evidence.
func (f *originFinder) readFile(name string, d *folder) *origin {
	if !f.traitsOfFile(name).has(isEvidence) || f.isApplicationFile(name) {
		return nil
	}
	if known := f.byKey[name]; known != nil {
		return known
	}
	o := &origin{path: name, folder: d, isFile: true}
	f.readInto(o, name)
	f.add(name, o)
	return o
}

func (f *originFinder) readInto(o *origin, name string) {
	content, err := f.readExactly(name)
	if err != nil {
		o.AddGap(name, nil, err)
		return
	}
	f.reader.ReadFile(name, content, &o.Findings)
}

// readUnnamedFolder reads a chart or a kustomization that someone applies by hand.
func (f *originFinder) readUnnamedFolder(d *folder) {
	o := f.readFolder(d, &evidence.Deployment{Name: path.Base(d.path)})
	if o == nil || d.chart == nil || o.Applications+o.Kustomizations > 0 {
		return
	}
	// A chart's default values often list no app, and leave that to one file for each cluster.
	for _, name := range d.files {
		if strings.HasPrefix(name, "values-") && isManifestName(name) {
			options := argo.ApplicationSource{Helm: &argo.ApplicationSourceHelm{ValueFiles: []string{name}}}
			f.readFolder(d, &evidence.Deployment{Name: path.Base(d.path), Source: options})
		}
	}
}

// readFolder reads a chart or a kustomization as a deployment would render it. It returns nil if it holds no evidence.
func (f *originFinder) readFolder(d *folder, as *evidence.Deployment) *origin {
	if !f.traitsOf(d).has(isEvidence) {
		return nil
	}
	source := argo.ApplicationSource{Path: d.path, Helm: as.Source.Helm}
	if d.kustomization != nil {
		source = argo.ApplicationSource{Path: d.path}
		if as.Source.Kustomize != nil && len(as.Source.Kustomize.Patches) > 0 && !as.IsFlux() {
			source.Kustomize = as.Source.Kustomize
		}
	}
	key, _ := json.Marshal(source) // It was decoded from JSON.
	if known := f.byKey[string(key)]; known != nil {
		return known
	}

	f.wasRead[d] = true
	o := &origin{path: d.path, folder: d}
	if d.chart != nil || source.Kustomize != nil || f.rewritesEvidence(d, map[*folder]bool{}) {
		f.render(o, source, as)
	} else {
		f.readAsWritten(o)
	}
	f.add(string(key), o)
	return o
}

// rewritesEvidence reports whether a kustomization may change the objects that it lists. Most do not, and need no render.
func (f *originFinder) rewritesEvidence(d *folder, seen map[*folder]bool) bool {
	k := d.kustomization
	if k == nil || seen[d] {
		return false
	}
	seen[d] = true
	if k.rewritesApps || k.broken {
		return true
	}
	return slices.ContainsFunc(k.uses, func(entry string) bool {
		target := path.Join(d.path, entry)
		if base := f.byPath[target]; base != nil {
			return f.rewritesEvidence(base, seen)
		}
		isPatch := !slices.Contains(k.resources, entry)
		return isPatch && f.traitsByFile[target].has(isEvidence)
	})
}

func (f *originFinder) readAsWritten(o *origin) {
	for _, name := range f.filesOf(o.folder) {
		if f.traitsOfFile(name).has(isEvidence) && !f.isApplicationFile(name) {
			f.readInto(o, name)
		}
	}
}

func (f *originFinder) render(o *origin, source argo.ApplicationSource, as *evidence.Deployment) {
	var rendering Rendering
	f.renders++
	switch {
	case f.Render == nil:
		rendering.Err = errors.New("nothing can be rendered here")
	case f.renders > maxEvidenceRenders || time.Now().After(f.renderedBy):
		rendering.Err = errTooMuchToRender
	default:
		rendering = f.Render(source, as.Name, cmp.Or(as.Destination.Namespace, "default"))
		rendering.Depend()
	}

	file := path.Join(o.path, o.folder.toolFile())
	if rendering.Err == nil {
		for _, object := range rendering.Objects {
			f.reader.ReadObject(file, object, &o.Findings)
		}
		return
	}

	// The files still show which folders it might deploy.
	var text []byte
	for _, name := range f.filesOf(o.folder) {
		if f.traitsOfFile(name).has(isEvidence) {
			content, _ := f.readExactly(name) // It has been read for its traits.
			text = append(append(text, content...), '\n')
		}
	}
	o.AddGap(file, text, fmt.Errorf("it cannot be rendered offline: %w", rendering.Err))
	if o.folder.kustomization != nil {
		f.readAsWritten(o)
		for i := range o.Deployments {
			o.Deployments[i].Doubt = file + " may change " + o.Deployments[i].String() + ", and cannot be rendered"
		}
	}
}

// add registers an origin before it follows its deployments, so that a cycle ends.
func (f *originFinder) add(key string, o *origin) {
	f.byKey[key] = o
	f.origins = append(f.origins, o)
	o.Deployments = f.splitFluxTrees(o.Deployments)
	if isShelved(o.path) {
		return
	}
	for i := range o.Deployments {
		for _, inner := range f.originsIn(&o.Deployments[i]) {
			switch inner {
			case nil:
			case o:
				o.deploysItself = true
			default:
				inner.deployedByOther = true
				o.deploysOthers = true
			}
		}
	}
}

// originsIn reads the evidence that a deployment deploys. Some entries are nil.
func (f *originFinder) originsIn(deployment *evidence.Deployment) []*origin {
	top := f.byPath[deployment.Source.Path]
	if top == nil {
		return nil
	}
	if toolFor(top, deployment) != argo.SourceTypeDirectory {
		return []*origin{f.readFolder(top, deployment)}
	}
	var found []*origin
	for _, name := range f.directoryFiles(top, deployment.Source.Directory) {
		found = append(found, f.readFile(name, f.byPath[path.Dir(name)]))
	}
	return found
}

// directoryFiles lists the files that a source of plain manifests takes. The options may be nil.
func (l *layout) directoryFiles(top *folder, options *argo.ApplicationSourceDirectory) []string {
	options = cmp.Or(options, &argo.ApplicationSourceDirectory{})
	names := top.manifestFiles()
	if options.Recurse {
		for _, d := range top.descendants() {
			names = append(names, d.manifestFiles()...)
		}
	}
	include, includeErr := glob.Compile(cmp.Or(options.Include, "*"))
	exclude, excludeErr := glob.Compile(cmp.Or(options.Exclude, "/"))
	if includeErr != nil || excludeErr != nil {
		return names
	}
	return slices.DeleteFunc(names, func(name string) bool {
		relative := strings.TrimPrefix(name, top.path+"/")
		return !include.Match(relative) || exclude.Match(relative)
	})
}

// splitFluxTrees does what Flux does with a folder that has no kustomization: it takes all the manifests
// below it, and each kustomization there as a whole. No one Application can say that, so each part becomes a deployment.
func (f *originFinder) splitFluxTrees(deployments []evidence.Deployment) []evidence.Deployment {
	var split []evidence.Deployment
	for _, deployment := range deployments {
		d := f.byPath[deployment.Source.Path]
		if !deployment.IsFlux() || d == nil || d.hasTool() {
			split = append(split, deployment)
			continue
		}
		if !slices.ContainsFunc(d.descendants(), (*folder).hasTool) {
			deployment.Source.Directory = &argo.ApplicationSourceDirectory{Recurse: len(d.children) > 0}
			split = append(split, deployment)
			continue
		}
		split = append(split, deployment)
		for _, child := range d.children {
			deployment.Source.Path = child.path
			if child.chart == nil {
				split = append(split, f.splitFluxTrees([]evidence.Deployment{deployment})...)
			}
		}
	}
	return split
}
