// Package manifests renders an Application's sources to objects: plain
// directories, Jsonnet, Kustomize, Helm and plugins. The tools run in worker processes,
// and this package serves them their files, so it knows all that a render read.
package manifests

import (
	"context"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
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
	// Verify, if set, applies the project's signature checks to each source.
	Verify func(ctx context.Context, from source.Provider, ref source.Ref, snapshot *source.Snapshot) error

	// WithinProject reports whether the app's project is the named one, or descends from it. Without it, no SOPS key is used.
	WithinProject func(name string) bool
	// AllowStandIns lets a project that has no key render encrypted files with made-up values. Never apply such a result.
	AllowStandIns  bool
	SkipDecryption bool

	Plugins PluginRequest
	// Wake, if set, keeps Render from waiting for a plugin. It then gives source.ErrPending, and Wake is called later.
	Wake func()
	// NotBefore is when the app was last asked to refresh. What a plugin began earlier does not answer that.
	NotBefore time.Time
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

type (
	// Capabilities is what a cluster serves.
	Capabilities = tool.Capabilities
	// Query is one call of Helm's lookup.
	Query = tool.Query
	// Object is one rendered manifest.
	Object = tool.Object
)

// Refs says where each source's files are.
func (r *Request) Refs() []source.Ref {
	refs := make([]source.Ref, len(r.Sources))
	for i, s := range r.Sources {
		refs[i] = source.Ref{
			URL:             s.RepoURL,
			Revision:        s.TargetRevision,
			TagPrefix:       s.TagPrefix,
			Chart:           s.Chart,
			Project:         r.Project,
			PassCredentials: s.Helm != nil && s.Helm.PassCredentials,
		}
		if i < len(r.Revisions) && r.Revisions[i] != "" {
			refs[i].Revision = r.Revisions[i]
		}
		// A source that only lends its files to the others has no use for a tag prefix.
		if s.OnlyLendsFiles() {
			refs[i].TagPrefix = ""
		}
	}
	return refs
}
