package discovery

import (
	"path"
	"slices"
)

const (
	// fewUnnamed is how many folders of a covered part may be unnamed before the evidence there counts as thin.
	fewUnnamed = 3
	// manyApps is how many Applications or Kustomizations show that a whole repository is deployed by its own.
	manyApps = 5
)

// coverage judges the folders that look like apps, and that no evidence names.
type coverage struct {
	*intent
	// unnamedBelow counts those folders below each folder.
	unnamedBelow map[string]int
	// former is the coverage of the evidence that the children were made from, which may have gone or be broken. It may be nil.
	former *coverage
}

// formerCoverage keeps the folders that were skipped from being deployed just because their neighbours' evidence has gone.
func (s *scan) formerCoverage(unnamed []*folder) *coverage {
	recorded := newIntent(s.intent.whole)
	for at, children := range s.evidenceChildren {
		if at != newLocation(s.repository.URL, at.path) || s.intent.deployments[at.path] != nil {
			continue
		}
		for _, child := range children {
			recorded.deployments[at.path] = append(recorded.deployments[at.path], recordedDeployment(child))
		}
	}
	if len(recorded.deployments) == 0 {
		return nil
	}
	// It is not counted as many, so that only the neighbours are affected.
	recorded.apps = 1
	for named := range recorded.deployments {
		recorded.countAbove(named)
	}
	return new(newCoverage(recorded, unnamed))
}

func newCoverage(in *intent, unnamed []*folder) coverage {
	c := coverage{intent: in, unnamedBelow: map[string]int{}}
	if in.apps == 0 {
		return c
	}
	for _, d := range unnamed {
		for below := d.path; below != "."; below = path.Dir(below) {
			c.unnamedBelow[path.Dir(below)]++
		}
	}
	return c
}

// judge says why a folder is skipped, or else why it is only proposed. Both are empty if the evidence has no bearing on it.
func (c coverage) judge(d *folder) (skip, doubt string) {
	skip, doubt = c.judgeByEvidence(d)
	if skip != "" || doubt != "" || c.former == nil {
		return skip, doubt
	}
	skip, doubt = c.former.judgeByEvidence(d)
	if c.former.deployedWhole(d) != "" || skip+doubt == "" {
		return skip, ""
	}
	return "", "the apps beside it were named by evidence that is now gone or broken, and this folder was not"
}

func (c coverage) judgeByEvidence(d *folder) (skip, doubt string) {
	if c.apps == 0 && len(c.gaps) == 0 {
		return "", ""
	}
	if whole := c.deployedWhole(d); whole != "" {
		return "it is part of " + whole + ", which is deployed as a whole", ""
	}
	if gap := c.gapOver(d); gap != nil {
		return "", gap.File + " might say how it is deployed, and cannot be read"
	}
	if part := c.deployedPart(d); part != "" {
		return "it lists " + part + ", which is deployed on its own", ""
	}

	for below := d.path; below != "."; below = path.Dir(below) {
		above := path.Dir(below)
		// The top of the repository covers only the folders right in it.
		if c.namedBelow[above] == 0 || (above == "." && (below != d.path || !c.isParentOfNamed[above])) {
			continue
		}
		isCovered := c.branches[above] > 1 || (c.isParentOfNamed[above] && above != ".")
		isThin := c.unnamedBelow[above] > max(fewUnnamed, c.namedBelow[above])
		message := "the repository deploys other folders in " + above + ", and nothing names this one"
		if above == "." {
			message = "the repository deploys the folders beside it, and nothing names this one"
		}
		if isCovered && !isThin {
			return message, ""
		}
		return "", message
	}

	if c.apps >= manyApps && c.apps >= c.unnamedBelow["."] {
		return "", "the repository is deployed by its own Applications or Kustomizations, and none names this folder"
	}
	return "", ""
}

// deployedWhole finds a folder above this one that is deployed with all its subfolders.
func (c coverage) deployedWhole(d *folder) string {
	for below := d.path; below != "."; below = path.Dir(below) {
		for _, deployment := range c.deployments[path.Dir(below)] {
			if options := deployment.Source.Directory; options != nil && options.Recurse {
				return deployment.Source.Path
			}
		}
	}
	return ""
}

// deployedPart finds a folder below a kustomization, which that lists, and which is deployed on its own.
func (c coverage) deployedPart(d *folder) string {
	if d.kustomization == nil {
		return ""
	}
	i := slices.IndexFunc(d.kustomization.resources, func(entry string) bool {
		target := path.Join(d.path, entry)
		return isBelow(target, d.path) && c.deployments[target] != nil
	})
	if i < 0 {
		return ""
	}
	return path.Join(d.path, d.kustomization.resources[i])
}
