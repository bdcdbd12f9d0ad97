package discovery

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const builtInSettings = `{"syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": ["CreateNamespace=true"]}}`

// layers lists those that apply to a candidate, in the order in which they merge: the source's defaults, the evidence, and the files.
func (s *scan) layers(c candidate) []*layer {
	all := s.withSections(s.env.defaults)
	if c.deployment != nil {
		all = append(all, s.evidenceLayer(c.folder, c.deployment, c.cluster))
	}
	return append(all, s.fileLayers(c.folder)...)
}

func (s *scan) fileLayers(d *folder) []*layer {
	var files []*layer
	for above := d; above != nil; above = above.parent {
		if above.settings != nil {
			files = append(files, above.settings)
		}
	}
	slices.Reverse(files)
	return s.withSections(files)
}

func (s *scan) fileChoosesCluster(d *folder) bool {
	return slices.ContainsFunc(s.fileLayers(d), (*layer).setsCluster)
}

// withSections follows each layer with its section for this environment.
func (s *scan) withSections(layers []*layer) []*layer {
	var all []*layer
	for _, l := range layers {
		all = append(all, l)
		if section := l.section(s.env.Name); section != nil {
			all = append(all, section)
		}
	}
	return all
}

// mergeLayers lays the layers over each other, and over the built-in settings.
func mergeLayers(layers []*layer) (appSettings, error) {
	merged := []byte(builtInSettings)
	var cluster clusterChoice
	for _, l := range layers {
		if err := l.validate(); err != nil {
			return appSettings{}, err
		}
		if err := cluster.update(l); err != nil {
			return appSettings{}, err
		}
		if string(l.json) == "{}" {
			continue
		}

		patched, err := mergeJSON(merged, l.json)
		if err != nil {
			return appSettings{}, l.errorAt("", err.Error())
		}
		merged = patched
	}

	var settings appSettings
	err := json.Unmarshal(merged, &settings)
	settings.Destination.Name = cluster.name
	settings.Destination.Server = cluster.server
	return settings, err
}

func mergeJSON(base, over []byte) ([]byte, error) {
	var baseFields, overFields map[string]any
	if err := utiljson.Unmarshal(base, &baseFields); err != nil {
		return nil, err
	}
	if err := utiljson.Unmarshal(over, &overFields); err != nil {
		return nil, err
	}
	return json.Marshal(mergeFields(baseFields, overFields, false))
}

// mergeFields is a merge patch, except for a null in Helm values that has nothing
// to remove. That one is kept, because it tells Helm to remove a default of the chart.
func mergeFields(base, over map[string]any, inHelmValues bool) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for key, value := range over {
		fields, isMap := value.(map[string]any)
		isForHelm := inHelmValues && base[key] == nil
		switch {
		case isMap:
			baseFields, _ := base[key].(map[string]any)
			merged[key] = mergeFields(baseFields, fields, inHelmValues || key == "valuesObject")
		case value == nil && !isForHelm:
			delete(merged, key)
		default:
			merged[key] = value
		}
	}
	return merged
}

// clusterChoice follows the destination's cluster through the layers. Its name and server are replaced together.
type clusterChoice struct {
	name, server string
	// fixedBy is the environment's layer that chose it, if one did. No file may then change it.
	fixedBy *layer
}

func (c *clusterChoice) update(l *layer) error {
	given := l.Destination
	if given.Name == "" && given.Server == "" {
		return nil
	}
	differs := given.Name != c.name || given.Server != c.server
	if differs && c.fixedBy != nil && l.isFile() {
		return l.errorAt("destination", "the cluster is set by "+c.fixedBy.origin+", and no file can change it: remove it here")
	}

	c.name = given.Name
	c.server = given.Server
	if l.ofEnvironment {
		c.fixedBy = l
	}
	return nil
}

// lastToNameProject gives nil if no layer names one.
func lastToNameProject(layers []*layer) *layer {
	for _, l := range slices.Backward(layers) {
		if l.Project != "" {
			return l
		}
	}
	return nil
}

func (l *layer) validate() error {
	if l.err != nil {
		return l.err
	}
	if key := reservedAnnotation(l.Annotations); key != "" && l.isFile() {
		return l.errorAt("annotations", "a file cannot set the annotation "+key+": remove it")
	}
	return nil
}

// reservedAnnotation gives the first of Flotilla's own annotations, if there is one.
func reservedAnnotation(annotations map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(key, "flotilla.dev/") {
			return key
		}
	}
	return ""
}
