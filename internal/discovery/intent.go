package discovery

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/flotilla-cd/flotilla/internal/evidence"
)

// intent is what a repository's evidence says, by the paths in the repository.
type intent struct {
	// whole is the layout from the repository's root, since the evidence may lie outside spec.path.
	whole *layout
	// deployments holds those of each folder that exists.
	deployments map[string][]*evidence.Deployment
	// foldersOf holds the folders that each object deploys beyond doubt, by its description.
	foldersOf map[string][]string
	gaps      []evidence.Gap
	// origins holds those of each file, chart and kustomization.
	origins map[string][]*origin
	// apps counts all the Applications and Kustomizations, whatever they deploy.
	apps int
	// substitutes is true if Flux replaces variables in this repository.
	substitutes bool
	// lookalike describes an Application that would be evidence but for its repoURL.
	lookalike string

	// namedBelow counts, for each folder, the named folders below it. branches counts its subfolders that lead to one.
	namedBelow, branches map[string]int
	// isParentOfNamed is true of a folder that has a named subfolder.
	isParentOfNamed map[string]bool
}

func newIntent(whole *layout) *intent {
	return &intent{
		whole:           whole,
		foldersOf:       map[string][]string{},
		deployments:     map[string][]*evidence.Deployment{},
		origins:         map[string][]*origin{},
		namedBelow:      map[string]int{},
		branches:        map[string]int{},
		isParentOfNamed: map[string]bool{},
	}
}

func (f *finder) readIntent(repository *Repository, scanned *layout) *intent {
	in := newIntent(scanned)
	// Then no folder is a guess.
	if f.applicationFilesOnly() {
		return in
	}
	if f.root != "." {
		whole, err := newLayout(scanned.Tree, ".", func(name string) bool { return slices.Contains(segments(f.root), name) })
		if err != nil {
			in.gaps = []evidence.Gap{{File: "the repository", Cause: err, Patterns: []string{"**"}}}
			return in
		}
		in.whole = whole
		scanned.traitsByFile = whole.traitsByFile
	}

	in.whole.readTraits()
	origins, reader := in.whole.findOrigins(repository.URL, f.isApplicationFile, f.isEnvironment)
	in.substitutes = reader.Substitutes
	in.lookalike = reader.Lookalike
	doubts := doubtsAbout(in.whole, origins)
	for _, o := range origins {
		in.add(o, doubts[o])
	}
	for named := range in.deployments {
		in.countAbove(named)
	}
	return in
}

func (in *intent) add(o *origin, doubt string) {
	in.origins[o.path] = append(in.origins[o.path], o)
	in.apps += o.Applications + o.Kustomizations
	if !isShelved(o.path) {
		in.gaps = append(in.gaps, o.Gaps...)
	}
	for i := range o.Deployments {
		d := &o.Deployments[i]
		if in.whole.byPath[d.Source.Path] == nil {
			continue
		}
		if doubt != "" {
			d.Doubt = cmp.Or(d.Doubt, fmt.Sprintf("only %s names it, and %s", d, doubt))
		}
		if d.Doubt == "" {
			in.foldersOf[d.String()] = append(in.foldersOf[d.String()], d.Source.Path)
		}
		in.deployments[d.Source.Path] = append(in.deployments[d.Source.Path], d)
	}
}

func (in *intent) countAbove(named string) {
	if named == "." {
		return
	}
	in.isParentOfNamed[path.Dir(named)] = true
	isNewBranch := in.namedBelow[named] == 0
	for below := named; below != "."; below = path.Dir(below) {
		above := path.Dir(below)
		if isNewBranch {
			in.branches[above]++
		}
		isNewBranch = in.namedBelow[above] == 0 && in.deployments[above] == nil
		in.namedBelow[above]++
	}
}

// doubtsAbout finds the origins that look like leftovers: those that nothing deploys, where others are deployed.
func doubtsAbout(l *layout, origins []*origin) map[*origin]string {
	deployed, loose := 0, 0
	holdsRoot := map[*folder]bool{}
	for _, o := range origins {
		switch {
		case o.deployedByOther:
			deployed += o.Applications + o.Kustomizations
		case o.deploysOthers:
			holdsRoot[o.folder] = holdsRoot[o.folder] || o.isFile
		case !o.deploysItself:
			loose += o.Applications + o.Kustomizations
		}
	}

	doubts := map[*origin]string{}
	for _, o := range origins {
		switch {
		case o.deployedByOther:
		case isShelved(o.path):
			doubts[o] = "that file looks shelved"
		case o.deploysItself || o.deploysOthers:
		case o.isFile && l.listsOtherEvidence(o.folder):
			doubts[o] = "the kustomization above that file leaves it out"
		case o.isFile && holdsRoot[o.folder]:
			// Whoever applies the app-of-apps by hand applies the files beside it too.
		case 2*deployed >= loose:
			doubts[o] = "nothing deploys that file"
		}
	}
	return doubts
}

// listsOtherEvidence reports whether the nearest kustomization at or above a folder has Applications or Kustomizations.
func (l *layout) listsOtherEvidence(d *folder) bool {
	for ; d != nil; d = d.parent {
		if d.kustomization != nil {
			return l.traitsOf(d).has(isEvidence)
		}
	}
	return false
}

// originsOf lists the evidence among some files, or in a chart or a kustomization.
func (in *intent) originsOf(d *folder, files []string) []*origin {
	found := slices.Clone(in.origins[d.path])
	for _, name := range files {
		found = append(found, in.origins[name]...)
	}
	return found
}

// gapOver finds evidence that could not be read and that might deploy a folder.
func (in *intent) gapOver(d *folder) *evidence.Gap {
	i := slices.IndexFunc(in.gaps, func(gap evidence.Gap) bool { return firstCovering(gap.Patterns, d.path) >= 0 })
	if i < 0 {
		return nil
	}
	return &in.gaps[i]
}

// warnings names each file that could not be read.
func (in *intent) warnings() []string {
	var warnings []string
	if in.lookalike != "" && len(in.deployments) == 0 {
		warnings = append(warnings, in.lookalike+", which is not the URL of this repository, so it is no evidence: in a fork, correct its repoURL")
	}
	for _, gap := range in.gaps {
		warnings = append(warnings, fmt.Sprintf("%s cannot be read as evidence, so new apps that it might deploy are only proposed: %v. "+
			"Correct the file, or accept those apps", gap.File, gap.Cause))
	}
	return warnings
}
