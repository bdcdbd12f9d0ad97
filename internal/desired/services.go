package desired

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const defaultScanPeriod = 30 * time.Minute

// Seconds reads a requeueAfterSeconds.
func Seconds(given *int64, fallback time.Duration) time.Duration {
	const longest = 1 << 30
	if given == nil {
		return fallback
	}
	return time.Duration(min(max(*given, 0), longest)) * time.Second
}

// ask consults a service, and remembers the answer for Holds.
func ask[T any, Q scm.Question[T]](b *brood, question Q, period time.Duration) (T, error) {
	answer, version, err := scm.Ask[T](b.world.Services, question, period)
	b.Pending, b.Questions = b.Pending || errors.Is(err, source.ErrPending), append(b.Questions, question)
	b.consulted[fmt.Sprintf("%#v %d", question, period)] = answered{answer: fmt.Sprint(version), ask: func(_ context.Context, w *World) string {
		_, version, _ := scm.Ask[T](w.Services, question, period)
		return fmt.Sprint(version)
	}}
	return answer, err
}

// login is a provider's fields for reaching it.
type login struct {
	service  scm.Service
	api, app string
	token    *v1alpha1.SecretRef
	ca       *v1alpha1.ConfigMapKeyRef
	insecure bool
}

// account is the gate between a parent and the Secrets that it names.
func (b *brood) account(l login) (scm.Account, error) {
	account := scm.Account{
		Service: l.service, API: l.api, App: l.app, Insecure: l.insecure,
		Namespace: cmp.Or(b.parent.GetNamespace(), b.world.Settings.Namespace), Ambient: !b.isTenant(),
	}
	if l.token != nil {
		account.Token = scm.Key{Name: l.token.SecretName, Key: l.token.Key}
	}
	if l.ca != nil {
		account.Authority = scm.Key{Name: l.ca.ConfigMapName, Key: l.ca.Key}
	}
	if b.confinedTo() != "" && (l.token != nil || l.app != "") {
		return account, fmt.Errorf("tokenRef and appSecretName are not permitted beneath the confined project %q: scan from a namespace of the team's own", b.confinedTo())
	}
	if allowed := b.world.AllowedAPIs; l.api != "" && (b.isTenant() || len(allowed) > 0) && !slices.Contains(allowed, l.api) {
		return account, fmt.Errorf("the api %s is not permitted: add it, exactly so, to --allowed-scm-providers", l.api)
	}
	return account, nil
}

func unsupportedProvider(names map[string]bool) error {
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if names[name] {
			return fmt.Errorf("the provider %s is not supported: use github, gitlab or gitea", name)
		}
	}
	return errors.New("name a provider: github, gitlab or gitea")
}

// matcher keeps the first pattern that fails to compile.
type matcher struct {
	compiled map[string]*regexp.Regexp
	err      error
}

// matches is true if there is no pattern, or any of the texts fits it.
func (m *matcher) matches(pattern *string, texts ...string) bool {
	if pattern == nil {
		return true
	}
	if m.compiled[*pattern] == nil {
		expression, err := regexp.Compile(*pattern)
		if err != nil {
			m.err = cmp.Or(m.err, fmt.Errorf("correct the filter: %w", err))
			return false
		}
		m.compiled[*pattern] = expression
	}
	return slices.ContainsFunc(texts, m.compiled[*pattern].MatchString)
}

func newMatcher() *matcher { return &matcher{compiled: map[string]*regexp.Regexp{}} }

// PullRequests implements generators.Services.
func (b *brood) PullRequests(g *v1alpha1.PullRequestGenerator) (kept []generators.PullRequest, err error) {
	var question scm.PullRequests
	var l login
	var labels []string
	switch {
	case g.GitHub != nil:
		l, labels = login{service: scm.GitHub, api: g.GitHub.API, token: g.GitHub.TokenRef, app: g.GitHub.AppSecretName}, g.GitHub.Labels
		question.In = scm.Address{Owner: g.GitHub.Owner, Name: g.GitHub.Repo}
	case g.GitLab != nil:
		l, labels = login{service: scm.GitLab, api: g.GitLab.API, token: g.GitLab.TokenRef, ca: g.GitLab.CARef, insecure: g.GitLab.Insecure}, g.GitLab.Labels
		question.In.Name, question.State = g.GitLab.Project, g.GitLab.PullRequestState
	case g.Gitea != nil:
		l, labels = login{service: scm.Gitea, api: g.Gitea.API, token: g.Gitea.TokenRef, insecure: g.Gitea.Insecure}, g.Gitea.Labels
		question.In = scm.Address{Owner: g.Gitea.Owner, Name: g.Gitea.Repo}
	default:
		return nil, unsupportedProvider(map[string]bool{"bitbucket": g.Bitbucket != nil, "bitbucketServer": g.BitbucketServer != nil, "azuredevops": g.AzureDevOps != nil})
	}
	if question.Account, err = b.account(l); err != nil {
		return nil, err
	}
	b.MayEmpty = true
	requests, err := ask[[]scm.PullRequest](b, question, Seconds(g.RequeueAfterSeconds, defaultScanPeriod))
	if g.ContinueOnRepoNotFoundError && scm.IsNotFound(err) {
		return nil, nil
	}
	m := newMatcher()
	for _, request := range requests {
		passes := func(f v1alpha1.PullRequestFilter) bool {
			return m.matches(f.BranchMatch, request.Branch) && m.matches(f.TargetBranchMatch, request.TargetBranch) && m.matches(f.TitleMatch, request.Title)
		}
		if sets.New(request.Labels...).HasAll(labels...) && (len(g.Filters) == 0 || slices.ContainsFunc(g.Filters, passes)) {
			kept = append(kept, generators.PullRequest(request))
		}
	}
	return kept, cmp.Or(err, m.err)
}

// Plugin implements generators.Services.
func (b *brood) Plugin(g *v1alpha1.PluginGenerator) ([]byte, error) {
	parameters, err := json.Marshal(g.Input.Parameters)
	if err != nil {
		return nil, err
	}
	if len(g.Input.Parameters) == 0 {
		parameters = []byte("{}")
	}
	question := scm.Plugin{Namespace: b.world.Settings.Namespace, ConfigMap: g.ConfigMapRef.Name, Set: b.parent.GetName(), Parameters: string(parameters)}
	return ask[[]byte](b, question, Seconds(g.RequeueAfterSeconds, defaultScanPeriod))
}
