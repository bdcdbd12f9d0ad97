package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CascadeFinalizers are those that make an Application's deletion take its objects.
var CascadeFinalizers = []string{FinalizerResources, FinalizerResourcesForeground, FinalizerResourcesBackground}

// Cascades reports whether deleting an Application deletes its objects.
func Cascades(app metav1.Object) bool {
	return slices.ContainsFunc(app.GetFinalizers(), func(name string) bool { return slices.Contains(CascadeFinalizers, name) })
}

// IsPaused reports whether an Application has the annotation flotilla.dev/paused.
func IsPaused(app metav1.Object) bool {
	return app.GetAnnotations()[AnnotationPaused] == "true"
}

// SourceList joins a singular field and its plural twin. The plural wins.
func SourceList(one *ApplicationSource, many []ApplicationSource) []ApplicationSource {
	if len(many) == 0 && one != nil {
		return []ApplicationSource{*one}
	}
	return many
}

// RevisionList joins a singular field and its plural twin. The plural wins.
func RevisionList(one string, many []string) []string {
	if len(many) == 0 && one != "" {
		return []string{one}
	}
	return many
}

// InfoNamed finds an entry of an operation's info.
func (o *Operation) InfoNamed(name string) (value string, found bool) {
	for _, entry := range o.Info {
		if entry.Name == name {
			return entry.Value, true
		}
	}
	return "", false
}

// DropInfo removes the entries of an operation's info that have one of the names.
func (o *Operation) DropInfo(names ...string) {
	o.Info = slices.DeleteFunc(o.Info, func(entry Info) bool { return slices.Contains(names, entry.Name) })
}
