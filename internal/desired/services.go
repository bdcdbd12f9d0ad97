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

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

const defaultScanPeriod = 30 * time.Minute

// Seconds reads a requeueAfterSeconds.
func Seconds(given *int64, fallback time.Duration) time.Duration {
	// The bound keeps the duration from overflowing.
	const longest = 1 << 30
	if given == nil {
		return fallback
	}
	return time.Duration(min(max(*given, 0), longest)) * time.Second
}

// ask consults a service, and remembers the answer's version for IsCurrent.
func ask[T any, Q scm.Question[T]](b *builder, question Q, period time.Duration) (T, error) {
	answer, version, err := scm.Ask[T](b.world.Services, question, period)
	b.notePending(err)
	b.Questions = append(b.Questions, question)

	b.dependencies[fmt.Sprintf("%#v %d", question, period)] = dependency{
		evaluate: func(_ context.Context, w *World) string {
			_, current, _ := scm.Ask[T](w.Services, question, period)
			return fmt.Sprint(current)
		},
		value: fmt.Sprint(version),
	}
	return answer, err
}

// login is a provider's fields for reaching it.
type login struct {
	service   scm.Service
	api       string
	appSecret string
	token     *v1alpha1.SecretRef
	ca        *v1alpha1.ConfigMapKeyRef
	insecure  bool
}

// account is the gate between a parent and the Secrets that it names.
func (b *builder) account(l login) (scm.Account, error) {
	if b.confinedTo() != "" && (l.token != nil || l.appSecret != "") {
		return scm.Account{}, fmt.Errorf("tokenRef and appSecretName are not permitted beneath the confined project %q: "+
			"scan from a namespace of the team's own", b.confinedTo())
	}
	apisAreRestricted := b.isTenant() || len(b.world.AllowedAPIs) > 0
	if l.api != "" && apisAreRestricted && !slices.Contains(b.world.AllowedAPIs, l.api) {
		return scm.Account{}, fmt.Errorf("the api %s is not permitted: add it, exactly so, to --allowed-scm-providers", l.api)
	}

	account := scm.Account{
		Service:   l.service,
		API:       l.api,
		App:       l.appSecret,
		Insecure:  l.insecure,
		Namespace: cmp.Or(b.parent.GetNamespace(), b.world.Settings.Namespace),
		Ambient:   !b.isTenant(),
	}
	if l.token != nil {
		account.Token = scm.Key{Name: l.token.SecretName, Key: l.token.Key}
	}
	if l.ca != nil {
		account.Authority = scm.Key{Name: l.ca.ConfigMapName, Key: l.ca.Key}
	}
	return account, nil
}

// unsupportedProvider takes, for each provider that Flotilla lacks, whether the generator names it.
func unsupportedProvider(named map[string]bool) error {
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if named[name] {
			return fmt.Errorf("the provider %s is not supported: use github, gitlab or gitea", name)
		}
	}
	return errors.New("name a provider: github, gitlab or gitea")
}

// matcher applies the patterns of filters, and keeps the first error, so that a filter can be one expression.
type matcher struct {
	compiled map[string]*regexp.Regexp
	err      error
}

func newMatcher() *matcher { return &matcher{compiled: map[string]*regexp.Regexp{}} }

func (m *matcher) noteError(err error) {
	if m.err == nil {
		m.err = err
	}
}

// matches is true if there is no pattern, or any of the texts fits it.
func (m *matcher) matches(pattern *string, texts ...string) bool {
	if pattern == nil {
		return true
	}
	if m.compiled[*pattern] == nil {
		expression, err := regexp.Compile(*pattern)
		if err != nil {
			m.noteError(fmt.Errorf("correct the filter: %w", err))
			return false
		}
		m.compiled[*pattern] = expression
	}
	return slices.ContainsFunc(texts, m.compiled[*pattern].MatchString)
}

// satisfies is true if there are no filters, or any of them passes.
func satisfies[Filter any](filters []Filter, passes func(Filter) bool) bool {
	return len(filters) == 0 || slices.ContainsFunc(filters, passes)
}

// Plugin implements generators.Services.
func (b *builder) Plugin(g *v1alpha1.PluginGenerator) ([]byte, error) {
	parameters, err := json.Marshal(g.Input.Parameters)
	if err != nil {
		return nil, err
	}
	if len(g.Input.Parameters) == 0 {
		parameters = []byte("{}")
	}

	question := scm.Plugin{
		Namespace:  b.world.Settings.Namespace,
		ConfigMap:  g.ConfigMapRef.Name,
		Set:        b.parent.GetName(),
		Parameters: string(parameters),
	}
	return ask[[]byte](b, question, Seconds(g.RequeueAfterSeconds, defaultScanPeriod))
}
