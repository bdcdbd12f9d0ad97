package evidence

import (
	"encoding/json"
	"maps"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// The chart argocd-apps is a common way to write Applications. It is a remote chart, and so
// cannot be rendered offline. But each entry of its values is an object's spec as it stands.

// appsValues is that chart's values, by themselves or within those of a chart that depends on it.
type appsValues struct {
	Applications    json.RawMessage `json:"applications"`
	ApplicationSets json.RawMessage `json:"applicationsets"`
	Dependency      *appsValues     `json:"argocd-apps"`
}

// readValues passes over whatever does not have that form, since any chart may have a value of the same name.
func (r *Reader) readValues(file string, document []byte, into *Findings) {
	values := &appsValues{}
	if json.Unmarshal(document, values) != nil {
		return
	}
	if values.Dependency != nil {
		values = values.Dependency
	}

	applications := entries(values.Applications)
	for _, name := range slices.Sorted(maps.Keys(applications)) {
		app := &argo.Application{}
		app.Name = name
		if json.Unmarshal(applications[name], &app.Spec) != nil || !namesRepository(&app.Spec) {
			continue
		}
		if err := r.addApplication(file, app, "", into); err != nil {
			into.AddGap(file, applications[name], err)
		}
	}

	sets := entries(values.ApplicationSets)
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		set := &argo.ApplicationSet{}
		set.Name = name
		// A file that only overrides a part of an entry has no name in its template.
		if json.Unmarshal(sets[name], &set.Spec) != nil || set.Spec.Template.Metadata.Name == "" {
			continue
		}
		if err := r.addSet(file, set, into); err != nil {
			into.AddGap(file, sets[name], err)
		}
	}
}

func namesRepository(spec *argo.ApplicationSpec) bool {
	sources := spec.AllSources()
	return len(sources) > 0 && sources[0].RepoURL != ""
}

// entries takes a map by name, or the list that older versions of the chart want.
func entries(value json.RawMessage) map[string]json.RawMessage {
	byName := map[string]json.RawMessage{}
	var list []json.RawMessage
	if json.Unmarshal(value, &list) != nil {
		_ = json.Unmarshal(value, &byName) // Anything else has no entries.
	}
	for _, item := range list {
		var named struct{ Name string }
		if json.Unmarshal(item, &named) == nil && named.Name != "" {
			byName[named.Name] = item
		}
	}
	return byName
}
