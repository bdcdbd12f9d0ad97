package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Opener reads one of an app's sources at a revision. It may fail with source.ErrPending.
type Opener func(from v1alpha1.ApplicationSource, revision string) (*source.Snapshot, error)

// OpenerFor reads as an app's render does, and only what its project permits. resolve is called only if a template asks.
func OpenerFor(ctx context.Context, sources source.Provider, resolve func() (*tenancy.Project, error)) Opener {
	return func(from v1alpha1.ApplicationSource, revision string) (*source.Snapshot, error) {
		project, err := resolve()
		if err != nil {
			return nil, err
		}
		if err := project.CheckRepository(from.RepoURL); err != nil {
			return nil, err
		}
		return sources.Snapshot(ctx, source.Ref{URL: from.RepoURL, Chart: from.Chart, Revision: revision, Project: project.RendersAs()})
	}
}

// repository has the functions of the variable repo.
type repository struct {
	subject Subject
	// patience is how long to wait for a fetch. A trigger has none, since it runs in a reconcile.
	patience time.Duration
	markup   markup
}

func (r repository) functions() map[string]any {
	return map[string]any{
		"RepoURLToHTTPS":    toHTTPS,
		"FullNameByRepoURL": fullName,
		"QueryEscape":       url.QueryEscape,
		"GetCommitMetadata": r.escapedCommit,
		"GetAppDetails":     r.details,
	}
}

func toHTTPS(repoURL string) (string, error) {
	endpoint, err := transport.NewEndpoint(repoURL)
	if err != nil {
		return "", errors.New("it is no URL of a repository")
	}
	host := endpoint.Host
	// The port of SSH says nothing about that of the web pages.
	if endpoint.Port != 0 && endpoint.Protocol != "ssh" {
		host = fmt.Sprint(host, ":", endpoint.Port)
	}
	return "https://" + host + "/" + strings.TrimPrefix(endpoint.Path, "/"), nil
}

// fullName is the first two steps of the path, as in Argo CD.
func fullName(repoURL string) (string, error) {
	endpoint, err := transport.NewEndpoint(repoURL)
	if err != nil {
		return "", errors.New("it is no URL of a repository")
	}
	steps := strings.Split(strings.TrimSuffix(strings.Trim(endpoint.Path, "/"), ".git"), "/")
	return strings.Join(steps[:min(len(steps), 2)], "/"), nil
}

func (r repository) open(from v1alpha1.ApplicationSource, revision string) (*source.Snapshot, error) {
	const pause = 50 * time.Millisecond
	deadline := time.Now().Add(r.patience)
	for {
		snapshot, err := r.subject.Open(from, revision)
		if !errors.Is(err, source.ErrPending) || time.Now().After(deadline) {
			return snapshot, err
		}
		time.Sleep(pause)
	}
}

func (r repository) sources() ([]v1alpha1.ApplicationSource, error) {
	app := r.subject.app()
	if app == nil || r.subject.Open == nil || len(app.Spec.AllSources()) == 0 {
		return nil, errors.New("only an Application has a source")
	}
	return app.Spec.AllSources(), nil
}

// commit looks in the git repository whose last sync was of that revision, or else in the first.
func (r repository) commit(revision string) (*source.CommitDetails, error) {
	sources, err := r.sources()
	if err != nil {
		return nil, err
	}
	isGit := func(from v1alpha1.ApplicationSource) bool {
		return source.Ref{URL: from.RepoURL, Chart: from.Chart}.IsGit()
	}
	i := slices.Index((&facts{subject: r.subject}).revisions(), revision)
	if i < 0 || i >= len(sources) {
		i = slices.IndexFunc(sources, isGit)
	}
	if i < 0 || !isGit(sources[i]) {
		return nil, errors.New("the revision is not one of a git repository")
	}
	snapshot, err := r.open(sources[i], revision)
	if err != nil {
		return nil, err
	}
	return snapshot.Details()
}

// escapedCommit keeps what anyone may have written into a commit from acting as a mention, a link or markup.
func (r repository) escapedCommit(revision string) (*source.CommitDetails, error) {
	commit, err := r.commit(revision)
	if err != nil {
		return nil, err
	}
	commit.Message = r.markup.escape(commit.Message)
	commit.Author = r.markup.escape(commit.Author)
	return commit, nil
}

// AppDetails is what repo.GetAppDetails gives, for an app's first source.
type AppDetails struct {
	Type      string
	Helm      *HelmDetails
	Kustomize *v1alpha1.ApplicationSourceKustomize
	Directory *v1alpha1.ApplicationSourceDirectory
}

// HelmDetails has the app's own options, and finds the values that result.
type HelmDetails struct {
	v1alpha1.ApplicationSourceHelm
	// layers holds documents of values, the weakest first.
	layers [][]byte
}

func (r repository) details() (*AppDetails, error) {
	sources, err := r.sources()
	if err != nil {
		return nil, err
	}
	first := sources[0]
	status := &r.subject.app().Status
	details := &AppDetails{
		Type:      string(cmp.Or(status.SourceType, cmp.Or(status.SourceTypes...))),
		Kustomize: cmp.Or(first.Kustomize, &v1alpha1.ApplicationSourceKustomize{}),
		Directory: cmp.Or(first.Directory, &v1alpha1.ApplicationSourceDirectory{}),
		Helm:      &HelmDetails{ApplicationSourceHelm: *cmp.Or(first.Helm, &v1alpha1.ApplicationSourceHelm{})},
	}
	if details.Type != string(v1alpha1.SourceTypeHelm) {
		return details, nil
	}

	revision := cmp.Or(cmp.Or(v1alpha1.RevisionList(status.Sync.Revision, status.Sync.Revisions)...), first.TargetRevision)
	snapshot, err := r.open(first, revision)
	if err != nil {
		return nil, err
	}
	helm := details.Helm
	for _, file := range append([]string{"values.yaml"}, helm.ValueFiles...) {
		// A file of another source, or one that is optional, is left out.
		content, _ := snapshot.ReadFile(path.Join(first.Path, file))
		helm.layers = append(helm.layers, content)
	}
	helm.layers = append(helm.layers, []byte(helm.Values))
	if helm.ValuesObject != nil {
		helm.layers = append(helm.layers, helm.ValuesObject.Raw)
	}
	return details, nil
}

// GetParameterValueByName takes a dotted path. The app's parameters beat its values, and those the chart's.
func (h *HelmDetails) GetParameterValueByName(name string) string {
	for _, parameter := range slices.Backward(h.Parameters) {
		if parameter.Name == name {
			return parameter.Value
		}
	}
	for _, layer := range slices.Backward(h.layers) {
		var value any
		_ = yaml.Unmarshal(layer, &value) // A file that cannot be read fails the app's render.
		for step := range strings.SplitSeq(name, ".") {
			fields, _ := value.(map[string]any)
			value = fields[step]
		}
		if text, isText := value.(string); isText {
			return text
		}
		if value != nil {
			return mustJSON(value)
		}
	}
	return ""
}

// GetFileParameterPathByName gives the path of one of the app's fileParameters.
func (h *HelmDetails) GetFileParameterPathByName(name string) string {
	for _, parameter := range h.FileParameters {
		if parameter.Name == name {
			return parameter.Path
		}
	}
	return ""
}
