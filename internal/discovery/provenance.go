package discovery

import (
	"cmp"
	"slices"
	"strings"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Setting is one of an app's settings, and the file or the part of the source that gave it.
type Setting struct{ Name, Value, From string }

// Settings lists those that something has given. The others are the defaults.
func (a *App) Settings() []Setting {
	var settings []Setting
	add := func(name, value string, isSetBy func(*layer) bool) {
		for _, l := range slices.Backward(a.layers) {
			if value != "" && isSetBy(l) {
				settings = append(settings, Setting{Name: name, Value: value, From: l.origin})
				return
			}
		}
	}
	if a.layers == nil {
		return nil
	}

	spec := &a.Spec
	add("name", a.Name, func(l *layer) bool { return l.Name != "" && l == a.candidate.settings })
	add("project", spec.Project, func(l *layer) bool { return l.Project == spec.Project })
	add("cluster", cmp.Or(spec.Destination.Name, spec.Destination.Server), func(l *layer) bool { return l.setsCluster() })
	add("namespace", spec.Destination.Namespace, func(l *layer) bool { return l.Destination.Namespace != "" })
	hasNamespace := slices.ContainsFunc(settings, func(s Setting) bool { return s.Name == "namespace" })
	if k := a.candidate.kustomization; !hasNamespace && k != nil && k.namespace != "" {
		settings = append(settings, Setting{Name: "namespace", Value: k.namespace, From: a.candidate.path + "/" + a.candidate.toolFile()})
	}
	add("revision", spec.Source.TargetRevision, func(l *layer) bool { return l.Revision != "" })

	if helm := spec.Source.Helm; helm != nil {
		var parameters []string
		for _, parameter := range helm.Parameters {
			parameters = append(parameters, parameter.Name)
		}
		add("release", helm.ReleaseName, func(l *layer) bool { return l.Helm != nil && l.Helm.ReleaseName != "" })
		add("valueFiles", strings.Join(helm.ValueFiles, ","), func(l *layer) bool { return l.Helm != nil && len(l.Helm.ValueFiles) > 0 })
		add("parameters", strings.Join(parameters, ","), func(l *layer) bool { return l.Helm != nil && len(l.Helm.Parameters) > 0 })
		add("values", "inline", func(l *layer) bool { return l.Helm != nil && (l.Helm.Values != "" || l.Helm.ValuesObject != nil) })
	}
	if spec.Source.Kustomize != nil {
		add("kustomize", "options", func(l *layer) bool { return l.Kustomize != nil })
	}
	if directory := spec.Source.Directory; directory != nil && directory.Recurse {
		add("recurse", "true", func(l *layer) bool { return l.Directory != nil && l.Directory.Recurse })
	}

	if order := a.Annotations[argo.AnnotationDependsOn]; order != "" {
		before := len(settings)
		add("dependsOn", order, func(l *layer) bool { return len(l.DependsOn) > 0 })
		if len(settings) == before && len(a.waitsFor) > 0 {
			settings = append(settings, Setting{Name: "dependsOn", Value: order, From: a.deployment.File})
		} else if len(settings) == before {
			settings = append(settings, Setting{Name: "dependsOn", Value: order, From: "spec.order"})
		}
	}
	return settings
}
