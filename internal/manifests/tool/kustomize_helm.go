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
	home := cmp.Or(cmp.Or(k.HelmGlobals, &types.HelmGlobals{}).ChartHome, types.HelmDefaultHome)
	for i, chart := range k.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, k.Namespace, b.namespaces[dir])
		objects, err := b.inflate(dir, home, chart)
		if err != nil {
			return fmt.Errorf("helmCharts: %s: %w", chart.Name, err)
		}
		var stream []byte
		for _, object := range objects {
			marked, err := jsonpatch.MergePatch(object.JSON, []byte(fromChart))
			if err != nil {
				return fmt.Errorf("helmCharts: %s: %w", object.File, err)
			}
			stream = fmt.Appendf(stream, "---\n%s\n", marked)
		}
		name := fmt.Sprintf(".helm-chart-%d.yaml", i)
		b.served[path.Join(dir, name)] = stream
		b.chartOutputs = append(b.chartOutputs, stream)
		k.Resources = append(k.Resources, name)
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	return nil
}

func (b *build) inflate(dir, home string, chart types.HelmChart) ([]Object, error) {
	r := release{
		name: cmp.Or(chart.NameTemplate, chart.ReleaseName, "release-name"), namespace: chart.Namespace,
		kubeVersion: cmp.Or(b.options.KubeVersion, chart.KubeVersion), apiVersions: b.options.APIVersions,
		skipCRDs: !chart.IncludeCRDs, skipTests: chart.SkipTests, skipHooks: chart.SkipHooks,
	}
	if len(r.apiVersions) == 0 {
		r.apiVersions = chart.ApiVersions
	}
	if chart.Repo != "" && chart.Version != "" {
		home = path.Join(home, chart.Name+"-"+chart.Version)
	}
	mount, local, err := b.locate(path.Join(dir, home, chart.Name))
	if err != nil {
		return nil, err
	}
	r.files, r.dir = b.mounts[mount], local
	vendored, err := r.files.exists(r.dir)
	if err == nil && !vendored && chart.Repo != "" {
		r.dir = "."
		r.files, err = b.openChart(chart.Repo, chart.Name, chart.Version)
	}
	if err == nil {
		r.values, err = b.helmChartValues(dir, r, chart)
	}
	if err != nil {
		return nil, err
	}
	return b.template(r)
}

func (b *build) helmChartValues(dir string, r release, chart types.HelmChart) (values map[string]any, err error) {
	switch {
	case chart.ValuesMerge == "replace" && len(chart.ValuesInline) > 0:
	case chart.ValuesFile != "":
		values, err = b.mergeValuesFile(nil, dir, chart.ValuesFile)
	case chart.ValuesMerge == "merge":
		// The chart's own values then beat the inline ones.
		var text []byte
		if text, err = r.files.text(path.Join(r.dir, "values.yaml")); err == nil {
			values, err = mergeValues(nil, "values.yaml", text)
		}
	}
	if chart.ValuesMerge == "merge" {
		values = loader.MergeMaps(chart.ValuesInline, values)
	} else {
		values = loader.MergeMaps(values, chart.ValuesInline)
	}
	for _, name := range chart.AdditionalValuesFiles {
		if err == nil {
			values, err = b.mergeValuesFile(values, dir, name)
		}
	}
	return values, err
}

func (b *build) mergeValuesFile(values map[string]any, dir, name string) (map[string]any, error) {
	at := location{name: name}
	if !strings.Contains(name, "://") {
		mount, local, err := b.locate(path.Join(dir, name))
		if err != nil {
			return nil, err
		}
		at = location{b.mounts[mount], local}
	}
	text, err := b.read(at)
	if err != nil {
		return nil, err
	}
	return mergeValues(values, name, text)
}
