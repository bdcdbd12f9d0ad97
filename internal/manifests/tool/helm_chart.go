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
	essentials = strings.Fields("Chart.lock Chart.yaml charts crds requirements.lock requirements.yaml templates values.schema.json values.yaml")
)

type chartLoader struct {
	*session
	allFiles bool
}

func (l *chartLoader) load(files *tree, dir string, nesting int) (*chart.Chart, error) {
	if nesting > maxChartNesting {
		return nil, fmt.Errorf("charts nest beyond the limit of %d levels: look for one that depends on itself", maxChartNesting)
	}
	text, err := files.text(path.Join(dir, ignore.HelmIgnore))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(dir, ignore.HelmIgnore), err)
	}
	rules.AddDefaults()
	buffered, err := l.collect(files, dir, ".", rules)
	if err != nil {
		return nil, err
	}
	loaded, err := loadChart(buffered)
	if err != nil {
		return nil, fmt.Errorf("the chart in %s: %w", dir, err)
	}
	return loaded, l.addMissingDependencies(loaded, files, dir, nesting)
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
		var found []*archive.BufferedFile
		switch {
		case err != nil || rules.Ignore(name, info):
		case info.IsDir():
			found, err = l.collect(files, root, name, rules)
		default:
			var data []byte
			data, err = files.readByType(path.Join(root, name))
			found = []*archive.BufferedFile{{Name: name, Data: data}}
		}
		if err != nil {
			return nil, err
		}
		buffered = append(buffered, found...)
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
		if info, err := files.Stat(path.Join(root, dir, name)); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

func (l *chartLoader) addMissingDependencies(parent *chart.Chart, files *tree, dir string, nesting int) error {
	vendored := parent.Dependencies()
	for _, dependency := range parent.Metadata.Dependencies {
		if slices.ContainsFunc(vendored, func(c *chart.Chart) bool { return c.Name() == dependency.Name }) {
			continue
		}
		sub, err := l.dependency(parent, dependency, files, dir, nesting)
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

func (l *chartLoader) dependency(parent *chart.Chart, dependency *chart.Dependency, files *tree, dir string, nesting int) (*chart.Chart, error) {
	if dependency.Repository == "" {
		return nil, errors.New("it is not in charts/, and has no repository: add one of them")
	}
	if local, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
		if !path.IsAbs(local) {
			local = path.Join(dir, local)
		}
		return l.load(files, local, nesting+1)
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
		if locked != nil && locked.Name == dependency.Name && (dependency.Version == "" || chartutil.IsCompatibleRange(dependency.Version, locked.Version)) {
			return locked.Version, nil
		}
	}
	return "", errors.New("the versions in Chart.lock and Chart.yaml disagree: run `helm dependency update`, and commit the lock")
}
