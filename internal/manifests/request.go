// Package manifests renders an Application's sources to objects: plain
// directories, Jsonnet, Kustomize and Helm.
package manifests

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Request is everything that a render depends on, besides the files.
type Request struct {
	// Name is the Application's name, and Instance its instance name.
	Name, Instance string
	Project        string
	// Namespace is the destination namespace.
	Namespace string
	// Sources are as the spec writes them. Multiple is set for spec.sources.
	Sources  []v1alpha1.ApplicationSource
	Multiple bool
	// Revisions, if given, pins each source to a revision other than its own target.
	Revisions []string

	Settings *settings.Settings
	Cluster  Cluster
	// PermitRepository applies the project's sourceRepos to a repository that
	// a source pulls in, such as a remote base.
	PermitRepository func(url string) error
}

// Cluster is what a chart may learn about its destination.
type Cluster interface {
	Capabilities(ctx context.Context) (Capabilities, error)
	// Lookup answers Helm's lookup with an object or a list as JSON, or with
	// nil if there is none. The version changes whenever the answer does.
	Lookup(ctx context.Context, query Query) (answer []byte, version string, err error)
	// LookupVersion gives the version that Lookup would, without a request.
	LookupVersion(ctx context.Context, query Query) (string, error)
}

// Capabilities describes an API server.
type Capabilities struct {
	KubeVersion string
	// APIVersions holds each group/version and group/version/Kind, sorted.
	APIVersions []string
}

// Query is the arguments of one lookup. An empty name asks for a list.
type Query struct {
	APIVersion, Kind, Namespace, Name string
}

// Object is one rendered object, as the tool gave it.
type Object struct {
	JSON []byte
	// Source is the index of its source, and File its file, where that is known.
	Source int
	File   string
	// Volatile lists, as JSON pointers, the fields that differ between two
	// renders of the same inputs, such as a random password.
	Volatile []string
}
