package tool

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
)

// fromChart makes Kustomize leave an object's namespace as the chart gave it.
const fromChart = `{"metadata":{"annotations":{"` + konfig.HelmGeneratedAnnotation + `":"true"}}}`

// inflateCharts renders helmCharts, and lists their output among the resources.
func (b *build) inflateCharts(dir string, k *types.Kustomization) error {
	if len(k.HelmCharts) > 0 && !b.hasBuildOption("--enable-helm") {
		return errors.New("helmCharts needs --enable-helm in kustomize.buildOptions of argocd-cm")
	}
	home := types.HelmDefaultHome
	if k.HelmGlobals != nil && k.HelmGlobals.ChartHome != "" {
		home = k.HelmGlobals.ChartHome
	}

	for i, chart := range k.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, k.Namespace, b.namespaces[dir])
		objects, err := b.inflate(dir, home, chart)
		if err != nil {
			return fmt.Errorf("helmCharts: %s: %w", chart.Name, err)
		}
		stream, err := chartStream(objects)
		if err != nil {
			return err
		}

		name := fmt.Sprintf(".helm-chart-%d.yaml", i)
		b.served[path.Join(dir, name)] = stream
		b.chartOutputs = append(b.chartOutputs, stream)
		k.Resources = append(k.Resources, name)
	}
	k.HelmCharts = nil
	k.HelmGlobals = nil
	return nil
}

// chartStream writes a chart's objects as one YAML file.
func chartStream(objects []Object) ([]byte, error) {
	var stream []byte
	for _, object := range objects {
		marked, err := jsonpatch.MergePatch(object.JSON, []byte(fromChart))
		if err != nil {
			return nil, fmt.Errorf("helmCharts: %s: %w", object.File, err)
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

// helmChartValues merges a chart's values in the order that valuesMerge asks for.
func (b *build) helmChartValues(dir string, chartDir location, chart types.HelmChart) (map[string]any, error) {
	values, err := b.baseValues(dir, chartDir, chart)
	if err != nil {
		return nil, err
	}
	if chart.ValuesMerge == "merge" {
		values = loader.MergeMaps(chart.ValuesInline, values)
	} else {
		values = loader.MergeMaps(values, chart.ValuesInline)
	}

	for _, name := range chart.AdditionalValuesFiles {
		values, err = b.mergeValuesFile(values, dir, name)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// baseValues reads the values with which the inline ones are merged.
func (b *build) baseValues(dir string, chartDir location, chart types.HelmChart) (map[string]any, error) {
	switch {
	case chart.ValuesMerge == "replace" && len(chart.ValuesInline) > 0:
		return nil, nil
	case chart.ValuesFile != "":
		return b.mergeValuesFile(nil, dir, chart.ValuesFile)
	case chart.ValuesMerge == "merge":
		// In this mode the chart's own values beat the inline ones.
		text, err := chartDir.files.text(path.Join(chartDir.name, "values.yaml"))
		if err != nil {
			return nil, err
		}
		return mergeValues(nil, "values.yaml", text)
	}
	return nil, nil
}

func (b *build) mergeValuesFile(values map[string]any, dir, name string) (map[string]any, error) {
	at := location{name: name}
	if !strings.Contains(name, "://") {
		mount, local, err := b.locate(path.Join(dir, name))
		if err != nil {
			return nil, err
		}
		at = location{files: b.mounts[mount], name: local}
	}
	text, err := b.read(at)
	if err != nil {
		return nil, err
	}
	return mergeValues(values, name, text)
}
