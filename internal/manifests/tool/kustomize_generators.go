package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// Two kinds of generator would make Kustomize run a program: KSOPS, and the long form of helmCharts.
// This file runs them in its place, and leaves all others to it.

const (
	kindKSOPS         = "ksops"
	kindHelmGenerator = "HelmChartInflationGenerator"
)

func (b *build) runGenerators(dir string, k *types.Kustomization) error {
	entries := k.Generators
	k.Generators = nil
	for _, entry := range entries {
		configs, err := b.generatorConfigs(dir, entry)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(configs, func(config Object) bool { return ownGeneratorKind(config) != "" }) {
			k.Generators = append(k.Generators, entry)
			continue
		}
		for _, config := range configs {
			if err := b.runGenerator(dir, k, config); err != nil {
				return fmt.Errorf("generators: %w", err)
			}
		}
	}
	return nil
}

func (b *build) runGenerator(dir string, k *types.Kustomization, config Object) error {
	switch ownGeneratorKind(config) {
	case kindKSOPS:
		return b.runKSOPS(dir, k, config)
	case kindHelmGenerator:
		var generator struct {
			types.HelmGlobals
			types.HelmChart
		}
		if err := json.Unmarshal(config.JSON, &generator); err != nil {
			return fmt.Errorf("%s: %w", kindHelmGenerator, err)
		}
		return b.inflateChart(dir, k, generator.ChartHome, generator.HelmChart)
	}
	k.Generators = append(k.Generators, string(config.JSON))
	return nil
}

// ownGeneratorKind is empty for a generator that is left to Kustomize.
func ownGeneratorKind(config Object) string {
	h, _ := readHeader(config.File, config.JSON) // It has been read once before.
	isKSOPS := h.Kind == kindKSOPS && strings.HasPrefix(h.APIVersion, "viaduct.ai/")
	if isKSOPS || (h.Kind == kindHelmGenerator && h.APIVersion == "builtin") {
		return h.Kind
	}
	return ""
}

// generatorConfigs reads an entry, which is inline text, a file or a kustomization. Kustomize reports one that is none of them.
func (b *build) generatorConfigs(dir, entry string) ([]Object, error) {
	if strings.ContainsAny(entry, "\n{") {
		return parseIfOwnGenerator("generators", []byte(entry))
	}
	if strings.Contains(entry, "://") {
		return nil, nil
	}
	files := fileSystem{build: b}
	absolute := path.Join(dir, entry)
	if files.IsDir(absolute) {
		return b.buildGeneratorConfigs(dir, absolute)
	}
	if !files.Exists(absolute) {
		return nil, nil
	}
	text, err := files.ReadFile(absolute)
	if err != nil {
		return nil, err
	}
	return parseIfOwnGenerator(entry, text)
}

func parseIfOwnGenerator(name string, text []byte) ([]Object, error) {
	if !bytes.Contains(text, []byte(kindKSOPS)) && !bytes.Contains(text, []byte(kindHelmGenerator)) {
		return nil, nil
	}
	return ParseObjects(name, text)
}

// buildGeneratorConfigs builds a kustomization whose objects are the generators of the one in dir.
func (b *build) buildGeneratorConfigs(dir, absolute string) ([]Object, error) {
	if slices.Contains(b.awaitingGenerators, dir) {
		return nil, errors.New("a kustomization includes itself through its generators")
	}
	nested := *b
	nested.mounts = slices.Clone(b.mounts)
	nested.labels = labelShortcut{unsafe: true}
	nested.awaitingGenerators = append(slices.Clone(b.awaitingGenerators), dir)
	return nested.run(absolute)
}

// serve makes a file that only Kustomize sees, and returns its name in dir.
func (b *build) serve(dir string, content []byte) string {
	name := fmt.Sprintf(".generated-%d", len(b.served))
	b.served[path.Join(dir, name)] = content
	return name
}
