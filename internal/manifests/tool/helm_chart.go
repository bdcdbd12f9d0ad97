package tool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/flotilla-cd/flotilla/internal/source"
)

const maxChartNesting = 16

var (
	// chartRoot matches a chart's own folder, and those of the charts unpacked below it.
	chartRoot = regexp.MustCompile(`^(\.|charts/[^/]+(/charts/[^/]+)*)$`)
	// essentials are all that Helm itself reads in such a folder.
	essentials = []string{
		"Chart.lock", "Chart.yaml", "charts", "crds", "requirements.lock", "requirements.yaml",
		"templates", "values.schema.json", "values.yaml",
	}
)

// chartLoader reads a chart, and fetches the dependencies that are not in its charts folder.
type chartLoader struct {
	*session
	// allFiles also loads the files that only a template's .Files could read.
	allFiles bool
}

func (l *chartLoader) load(files *tree, dir string, nesting int) (*chart.Chart, error) {
	if nesting > maxChartNesting {
		return nil, fmt.Errorf("charts nest beyond the limit of %d levels: look for one that depends on itself", maxChartNesting)
	}
	rules, err := readHelmIgnore(files, dir)
	if err != nil {
		return nil, err
	}
	buffered, err := l.collect(files, dir, ".", rules)
	if err != nil {
		return nil, err
	}

	loaded, err := loadChart(buffered)
	if err != nil {
		return nil, fmt.Errorf("the chart in %s: %w", dir, err)
	}
	if err := l.addMissingDependencies(loaded, location{files: files, name: dir}, nesting); err != nil {
		return nil, err
	}
	return loaded, nil
}

func readHelmIgnore(files *tree, dir string) (*ignore.Rules, error) {
	name := path.Join(dir, ignore.HelmIgnore)
	text, err := files.text(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	rules.AddDefaults()
	return rules, nil
}

// collect follows links to folders, as Helm does and fs.WalkDir does not.
func (l *chartLoader) collect(files *tree, root, dir string, rules *ignore.Rules) ([]*archive.BufferedFile, error) {
	entries, err := l.entries(files, root, dir)
	if err != nil {
		return nil, err
	}
	var buffered []*archive.BufferedFile
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := entry.Info()
		if entry.Type()&fs.ModeSymlink != 0 {
			info, err = files.Stat(path.Join(root, name))
		}
		if err != nil {
			return nil, err
		}
		if rules.Ignore(name, info) {
			continue
		}

		if info.IsDir() {
			below, err := l.collect(files, root, name, rules)
			if err != nil {
				return nil, err
			}
			buffered = append(buffered, below...)
			continue
		}
		data, err := files.readByType(path.Join(root, name))
		if err != nil {
			return nil, err
		}
		buffered = append(buffered, &archive.BufferedFile{Name: name, Data: data})
	}
	return buffered, nil
}

// entries asks for the essentials by name. A listing would make a new app's values file render all the chart's other apps.
func (l *chartLoader) entries(files *tree, root, dir string) ([]fs.DirEntry, error) {
	if l.allFiles || !chartRoot.MatchString(dir) {
		return files.ReadDir(path.Join(root, dir))
	}
	var entries []fs.DirEntry
	for _, name := range essentials {
		info, err := files.Stat(path.Join(root, dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, nil
}

func (l *chartLoader) addMissingDependencies(parent *chart.Chart, parentDir location, nesting int) error {
	vendored := parent.Dependencies()
	for _, dependency := range parent.Metadata.Dependencies {
		if slices.ContainsFunc(vendored, func(c *chart.Chart) bool { return c.Name() == dependency.Name }) {
			continue
		}
		sub, err := l.loadDependency(parent, dependency, parentDir, nesting)
		if err != nil {
			return fmt.Errorf("dependency %s of chart %s: %w", dependency.Name, parent.Name(), err)
		}

		// Several aliases may stand for one chart.
		same := func(c *chart.Chart) bool { return c.Name() == sub.Name() && c.Metadata.Version == sub.Metadata.Version }
		if !slices.ContainsFunc(parent.Dependencies(), same) {
			parent.AddDependency(sub)
		}
	}
	return nil
}

func (l *chartLoader) loadDependency(
	parent *chart.Chart, dependency *chart.Dependency, parentDir location, nesting int,
) (*chart.Chart, error) {
	if dependency.Repository == "" {
		return nil, errors.New("it is not in charts/, and has no repository: add one of them")
	}
	if local, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
		if !path.IsAbs(local) {
			local = path.Join(parentDir.name, local)
		}
		return l.load(parentDir.files, local, nesting+1)
	}

	version, err := lockedVersion(parent, dependency)
	if err != nil {
		return nil, err
	}
	remote, err := l.openChart(dependency.Repository, dependency.Name, version)
	if err != nil {
		return nil, err
	}
	return l.load(remote, ".", nesting+1)
}

func (s *session) openChart(repository, name, version string) (*tree, error) {
	if alias, isAlias := strings.CutPrefix(repository, "alias:"); isAlias {
		repository = "@" + alias
	}
	// A registry of charts is written without a scheme: with one, it would be a single artifact.
	return s.open(source.Ref{URL: strings.TrimPrefix(repository, "oci://"), Chart: name, Revision: version})
}

func lockedVersion(parent *chart.Chart, dependency *chart.Dependency) (string, error) {
	if parent.Lock == nil {
		return dependency.Version, nil
	}
	for _, locked := range parent.Lock.Dependencies {
		if locked == nil || locked.Name != dependency.Name {
			continue
		}
		if dependency.Version == "" || chartutil.IsCompatibleRange(dependency.Version, locked.Version) {
			return locked.Version, nil
		}
	}
	return "", errors.New("the versions in Chart.lock and Chart.yaml disagree: run `helm dependency update`, and commit the lock")
}
