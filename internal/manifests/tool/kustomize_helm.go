package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	"sigs.k8s.io/yaml"
)

// fromChart makes Kustomize leave an object's namespace as the chart gave it.
const fromChart = `{"metadata":{"annotations":{"` + konfig.HelmGeneratedAnnotation + `":"true"}}}`

// inflateCharts renders helmCharts, and lists their output among the resources.
func (b *build) inflateCharts(dir string, k *types.Kustomization) error {
	globals := cmp.Or(k.HelmGlobals, &types.HelmGlobals{})
	for _, chart := range k.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, k.Namespace, b.namespaces[dir])
		if err := b.inflateChart(dir, k, globals.ChartHome, chart); err != nil {
			return fmt.Errorf("helmCharts: %w", err)
		}
	}
	k.HelmCharts = nil
	k.HelmGlobals = nil
	return nil
}

func (b *build) inflateChart(dir string, k *types.Kustomization, home string, chart types.HelmChart) error {
	switch {
	case !b.hasBuildOption("--enable-helm"):
		return errors.New("a chart needs --enable-helm in kustomize.buildOptions of argocd-cm")
	case chart.Name == "":
		return errors.New("a chart needs a name")
	case !slices.Contains([]string{"", "override", "merge", "replace"}, chart.ValuesMerge):
		return fmt.Errorf("%s: valuesMerge is %q: use override, merge or replace", chart.Name, chart.ValuesMerge)
	}
	objects, err := b.inflate(dir, cmp.Or(home, types.HelmDefaultHome), chart)
	if err != nil {
		return fmt.Errorf("%s: %w", chart.Name, err)
	}
	stream, err := chartStream(objects)
	if err != nil {
		return err
	}
	b.chartOutputs = append(b.chartOutputs, stream)
	k.Resources = append(k.Resources, b.serve(dir, stream))
	return nil
}

// chartStream writes a chart's objects as one YAML file.
func chartStream(objects []Object) ([]byte, error) {
	var stream []byte
	for _, object := range objects {
		marked, err := jsonpatch.MergePatch(object.JSON, []byte(fromChart))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.File, err)
		}
		stream = fmt.Appendf(stream, "---\n%s\n", marked)
	}
	return stream, nil
}

func (b *build) inflate(dir, home string, chart types.HelmChart) ([]Object, error) {
	chartDir, err := b.findChart(path.Join(dir, home), chart)
	if err != nil {
		return nil, err
	}
	values, err := b.helmChartValues(dir, chartDir, chart)
	if err != nil {
		return nil, err
	}
	apiVersions := b.options.APIVersions
	if len(apiVersions) == 0 {
		apiVersions = chart.ApiVersions
	}

	return b.template(release{
		files:       chartDir.files,
		dir:         chartDir.name,
		name:        cmp.Or(chart.NameTemplate, chart.ReleaseName, "release-name"),
		namespace:   chart.Namespace,
		values:      values,
		kubeVersion: cmp.Or(b.options.KubeVersion, chart.KubeVersion),
		apiVersions: apiVersions,
		skipCRDs:    !chart.IncludeCRDs,
		skipTests:   chart.SkipTests,
		skipHooks:   chart.SkipHooks,
	})
}

// findChart prefers a copy under the chart home to the chart's repository.
func (b *build) findChart(home string, chart types.HelmChart) (location, error) {
	if chart.Repo != "" && chart.Version != "" {
		home = path.Join(home, chart.Name+"-"+chart.Version)
	}
	mount, local, err := b.locate(path.Join(home, chart.Name))
	if err != nil {
		return location{}, err
	}
	vendored, err := b.mounts[mount].exists(local)
	if err != nil {
		return location{}, err
	}
	if vendored || chart.Repo == "" {
		return location{files: b.mounts[mount], name: local}, nil
	}

	remote, err := b.openChart(chart.Repo, chart.Name, chart.Version)
	return location{files: remote, name: "."}, err
}

// helmChartValues gives what Kustomize would pass to Helm: one file of values, and then the additional ones.
func (b *build) helmChartValues(dir string, chartDir location, chart types.HelmChart) (map[string]any, error) {
	text, err := b.mainValues(dir, chartDir, chart)
	if err != nil {
		return nil, err
	}
	values, err := mergeValues(nil, cmp.Or(chart.ValuesFile, "valuesInline"), text)
	if err != nil {
		return nil, err
	}
	for _, name := range chart.AdditionalValuesFiles {
		text, err := b.readValuesFile(dir, name)
		if err != nil {
			return nil, err
		}
		values, err = mergeValues(values, name, text)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// mainValues merges valuesInline with valuesFile, which by default is the chart's own.
func (b *build) mainValues(dir string, chartDir location, chart types.HelmChart) ([]byte, error) {
	hasInline := len(chart.ValuesInline) > 0
	if hasInline && chart.ValuesMerge == "replace" {
		return json.Marshal(chart.ValuesInline)
	}

	var text []byte
	var err error
	if chart.ValuesFile != "" {
		text, err = b.readValuesFile(dir, chart.ValuesFile)
	} else if hasInline {
		text, err = b.read(location{files: chartDir.files, name: path.Join(chartDir.name, "values.yaml")})
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil || !hasInline {
		return text, err
	}

	merged, err := mergeInline(text, chart)
	if err != nil {
		return nil, fmt.Errorf("valuesInline cannot be merged with %s: %w", cmp.Or(chart.ValuesFile, "values.yaml"), err)
	}
	return merged, nil
}

// mergeInline uses Kustomize's own merge, in which a null removes a key from the file, and so never reaches Helm.
func mergeInline(file []byte, chart types.HelmChart) ([]byte, error) {
	loser, err := kyaml.Parse(string(file))
	if errors.Is(err, io.EOF) {
		loser, err = kyaml.Parse("{}")
	}
	if err != nil {
		return nil, err
	}
	winner, err := kyaml.FromMap(chart.ValuesInline)
	if err != nil {
		return nil, err
	}
	if chart.ValuesMerge == "merge" {
		winner, loser = loser, winner
	}
	merged, err := merge2.Merge(winner, loser, kyaml.MergeOptions{})
	if err != nil {
		return nil, err
	}
	values, err := merged.Map()
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(values)
}

func (b *build) readValuesFile(dir, name string) ([]byte, error) {
	if strings.Contains(name, "://") {
		return b.read(location{name: name})
	}
	mount, local, err := b.locate(path.Join(dir, name))
	if err != nil {
		return nil, err
	}
	return b.read(location{files: b.mounts[mount], name: local})
}
