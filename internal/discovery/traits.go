package discovery

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

// traits are what the text of a file gives away without being parsed, so that a chart's templates have them too.
type traits uint16

const (
	// hasApplications is true of Applications and ApplicationSets, and hasKustomizations of Flux's.
	hasApplications traits = 1 << iota
	hasKustomizations
	// listsApplications is true of Helm values that have Applications or sets in them.
	listsApplications
	hasAppsSource
	hasFluxSource
	// hasFluxPlumbing is true of Flux's sources, alerts and image policies, and hasWorkloads of any object that is not Flux's.
	hasFluxPlumbing
	hasHelmRelease
	hasWorkloads
	isForAnotherTool
	hasPlaceholder
	hasVariable
	isEncrypted
	mayRequireValues

	isEvidence = hasApplications | hasKustomizations | listsApplications
)

func (t traits) has(oneOf traits) bool { return t&oneOf != 0 }

func kindPattern(kinds string) *regexp.Regexp {
	return regexp.MustCompile(`\bkind"?[ \t]*:\s*["']?(` + kinds + `)\b`)
}

func groupPattern(groups string) *regexp.Regexp {
	return regexp.MustCompile(`\bapiVersion"?[ \t]*:\s*["']?(` + groups + `)/`)
}

// traitSigns each have a word, whose plain search spares most files the slower patterns.
var traitSigns = []struct {
	trait    traits
	word     string
	patterns []*regexp.Regexp
}{
	{hasApplications, "argoproj.io/v1", []*regexp.Regexp{groupPattern(`argoproj\.io`), kindPattern("Application|ApplicationSet")}},
	{listsApplications, "repoURL", []*regexp.Regexp{regexp.MustCompile(`(?m)^(argocd-apps|applications|applicationsets):`)}},
	{hasAppsSource, "AppsSource", []*regexp.Regexp{groupPattern(`flotilla\.dev`), kindPattern("AppsSource")}},
	{hasKustomizations, "fluxcd.io/", []*regexp.Regexp{groupPattern(`kustomize\.toolkit\.fluxcd\.io`)}},
	{hasFluxSource, "GitRepository", []*regexp.Regexp{groupPattern(`source\.toolkit\.fluxcd\.io`)}},
	{hasFluxPlumbing, "fluxcd.io/", []*regexp.Regexp{groupPattern(`(source|notification|image)\.toolkit\.fluxcd\.io`)}},
	{hasHelmRelease, "fluxcd.io/", []*regexp.Regexp{groupPattern(`helm\.(toolkit\.)?fluxcd\.io`)}},
	{isForAnotherTool, "cattle.io/", []*regexp.Regexp{groupPattern(`(helm|fleet)\.cattle\.io`)}},
	{isForAnotherTool, "kubeadm.", []*regexp.Regexp{groupPattern(`kubeadm\.k8s\.io`)}},
	{isForAnotherTool, "kops.", []*regexp.Regexp{groupPattern(`kops\.k8s\.io`)}},
	{isForAnotherTool, "eksctl.io/", []*regexp.Regexp{groupPattern(`eksctl\.io`)}},
	{isForAnotherTool, "k3d.io/", []*regexp.Regexp{groupPattern(`k3d\.io`)}},
	{isForAnotherTool, "k0sctl.", []*regexp.Regexp{groupPattern(`k0sctl\.k0sproject\.io`)}},
	{isForAnotherTool, "kappctrl.", []*regexp.Regexp{groupPattern(`kappctrl\.k14s\.io`)}},
	{isEncrypted, "ENC[AES256_GCM,", nil},
	{hasVariable, "${", []*regexp.Regexp{regexp.MustCompile(`(^|[^$])\$\{[A-Za-z_]`)}},
	{hasPlaceholder, "${", []*regexp.Regexp{inIdentity(`\$\{\w+`)}},
	{hasPlaceholder, "{{", []*regexp.Regexp{inIdentity(`\{\{-? *(\.|cookiecutter|\w+ *\}\})`)}},
	{hasPlaceholder, "<", []*regexp.Regexp{inIdentity(`<[\w -]+>`)}},
	{hasPlaceholder, "__", []*regexp.Regexp{inIdentity(`__[A-Z][A-Z_]*__`)}},
	{hasPlaceholder, "ME", []*regexp.Regexp{inValue(`(CHANGE|REPLACE)[-_]?ME`)}},
	{hasPlaceholder, "changeme", []*regexp.Regexp{inIdentity(`changeme`)}},
	{hasPlaceholder, "change-me", []*regexp.Regexp{inIdentity(`change-me`)}},
	{hasPlaceholder, "replace-me", []*regexp.Regexp{inIdentity(`replace-me`)}},
	{hasPlaceholder, "PLACEHOLDER", []*regexp.Regexp{inIdentity(`PLACEHOLDER`)}},
	{hasPlaceholder, "YOUR", []*regexp.Regexp{inValue(`YOUR[-_][A-Z]`)}},
	{mayRequireValues, "required", nil},
	{mayRequireValues, "fail ", nil},
}

// inIdentity matches a pattern in the fields that say what an object is or runs. Elsewhere it may well be content.
func inIdentity(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^([ -]*|[^#\n]*[{,] *)(name|namespace|image): *["']?[\w./:@-]*` + pattern)
}

func inValue(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?m)^[^#\n]*` + pattern) }

func traitsOfText(data []byte) traits {
	text, _ := document.Text(data)
	var found traits
	for _, sign := range traitSigns {
		misses := func(pattern *regexp.Regexp) bool { return !pattern.Match(text) }
		if !found.has(sign.trait) && bytes.Contains(text, []byte(sign.word)) && !slices.ContainsFunc(sign.patterns, misses) {
			found |= sign.trait
		}
	}
	if bytes.Count(text, []byte("apiVersion")) > bytes.Count(text, []byte("toolkit.fluxcd.io/v")) {
		found |= hasWorkloads
	}
	return found
}

// readTraits reads the traits of every file in parallel. Without it, each file is read when it is first asked about.
func (l *layout) readTraits() {
	type fileTraits struct {
		name   string
		traits traits
	}
	read := func(d *folder) []fileTraits {
		var found []fileTraits
		for _, name := range slices.Concat(d.manifestFiles(), l.templatesOf(d)) {
			found = append(found, fileTraits{name, l.readTraitsOf(name)})
		}
		return found
	}
	for _, found := range parallel.Map(runtime.GOMAXPROCS(0), l.folders, read) {
		for _, file := range found {
			l.traitsByFile[file.name] = file.traits
		}
	}
}

// readTraitsOf gives a file that cannot be read no traits. If an app needs that file, its render says what is wrong.
func (l *layout) readTraitsOf(name string) traits {
	data, err := fs.ReadFile(l.FS, name)
	if err != nil {
		return 0
	}
	found := traitsOfText(data)
	// The other traits matter only to an app that is new or proposed, and either has a scan of its own.
	const followed = isEvidence | hasAppsSource | hasFluxSource
	l.matters(name, func(content []byte) bool { return traitsOfText(content)&followed == found&followed })
	return found
}

func (l *layout) traitsOfFile(name string) traits {
	found, known := l.traitsByFile[name]
	if !known {
		found = l.readTraitsOf(name)
		l.traitsByFile[name] = found
	}
	return found
}

// manifestFiles lists, by their paths in the repository, the files of a folder that may hold objects.
func (d *folder) manifestFiles() []string {
	var names []string
	for _, name := range d.files {
		if isManifestName(name) && !isHidden(name) && name != "Chart.yaml" && !slices.Contains(kustomizationFiles, name) {
			names = append(names, path.Join(d.path, name))
		}
	}
	return names
}

// templatesOf is empty unless the folder is a chart.
func (l *layout) templatesOf(d *folder) []string {
	if d.chart == nil {
		return nil
	}
	var names []string
	// Errors are passed over, since a chart need have no templates.
	_ = fs.WalkDir(l.FS, path.Join(d.path, "templates"), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && (isManifestName(name) || strings.HasSuffix(name, ".tpl")) {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// filesOf lists the files from which a folder's objects come. For a kustomization that includes those of its bases.
func (l *layout) filesOf(d *folder) []string {
	if d.files == nil || d.sourceFilesKnown {
		return d.sourceFiles
	}
	// This is set first, so that a cycle of kustomizations ends.
	d.sourceFilesKnown = true
	switch {
	case d.kustomization != nil:
		d.sourceFiles = l.filesOfKustomization(d)
	case d.chart != nil:
		d.sourceFiles = l.templatesOf(d)
	default:
		d.sourceFiles = d.manifestFiles()
	}
	return d.sourceFiles
}

func (l *layout) filesOfKustomization(d *folder) []string {
	entries := d.kustomization.resources
	if d.kustomization.broken {
		entries = d.kustomization.uses
	}
	var names []string
	for _, entry := range entries {
		target := path.Join(d.path, entry)
		if base := l.byPath[target]; base != nil {
			names = append(names, l.filesOf(base)...)
		} else if l.folderOfFile(target) != nil {
			names = append(names, target)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// traitsOf gathers the traits of the files from which a folder's objects come.
func (l *layout) traitsOf(d *folder) traits {
	var all traits
	for _, name := range l.filesOf(d) {
		all |= l.traitsOfFile(name)
	}
	return all
}
