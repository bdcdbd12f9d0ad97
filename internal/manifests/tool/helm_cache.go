package tool

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"
)

// loadedCharts spares a worker the unpacking and parsing of a chart that many apps share.
// It goes by content, which each render has had to read under its own project's rules.
var loadedCharts = lru.New(8)

func loadChart(files []*archive.BufferedFile) (*chart.Chart, error) {
	sum := sha256.New()
	for _, file := range files {
		_, _ = fmt.Fprintf(sum, "%q %d ", file.Name, len(file.Data))
		sum.Write(file.Data)
	}
	key := string(sum.Sum(nil))

	if loaded, found := loadedCharts.Get(key); found {
		return copyChart(loaded.(*chart.Chart)), nil
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	loadedCharts.Add(key, loaded)
	return copyChart(loaded), nil
}

// copyChart shares nothing that Helm or a template can change, but the bytes of files.
func copyChart(original *chart.Chart) *chart.Chart {
	copied := *original
	copied.Metadata = copyMetadata(original.Metadata)
	copied.Values = runtime.DeepCopyJSON(original.Values)

	var dependencies []*chart.Chart
	for _, sub := range original.Dependencies() {
		dependencies = append(dependencies, copyChart(sub))
	}
	copied.SetDependencies(dependencies...)
	return &copied
}

func copyMetadata(original *chart.Metadata) *chart.Metadata {
	copied := *original
	copied.Dependencies = slices.Clone(original.Dependencies)
	for i, dependency := range original.Dependencies {
		own := *dependency
		own.ImportValues, _ = runtime.DeepCopyJSONValue(dependency.ImportValues).([]any)
		copied.Dependencies[i] = &own
	}
	return &copied
}
