// Package v1alpha1 holds the flotilla.dev/v1alpha1 kind AppsSource.
//
// +kubebuilder:object:generate=true
// +groupName=flotilla.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The group and its kind.
const (
	Group          = "flotilla.dev"
	KindAppsSource = "AppsSource"
)

// GroupVersion is the API group and version of the kind in this package.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

// AddToScheme registers the kind in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &AppsSource{}, &AppsSourceList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
