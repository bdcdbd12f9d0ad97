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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

const (
	defaultScanPeriod     = 30 * time.Minute
	defaultDecisionPeriod = 3 * time.Minute
)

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
	// user makes the token a password.
	user string
	// region and role are AWS's.
	region, role string
}

// withBitbucketAuth adds the bearer token, or else the password.
func (l login) withBitbucketAuth(bearer *v1alpha1.BearerToken, basic *v1alpha1.BasicAuth) (login, error) {
	switch {
	case bearer != nil:
		l.token = bearer.TokenRef
		return l, required(map[string]bool{"bearerToken.tokenRef": l.token != nil})
	case basic != nil:
		l.user = basic.Username
		l.token = basic.PasswordRef
		return l, required(map[string]bool{"basicAuth.username": l.user != "", "basicAuth.passwordRef": l.token != nil})
	}
	return l, nil
}

// required takes, for each field, whether it is set. No schema checks a nested generator, and a request
// that lacks a name or its credentials may get a 404 or a short list in place of an error.
func required(isSet map[string]bool) error {
	for _, field := range slices.Sorted(maps.Keys(isSet)) {
		if !isSet[field] {
			return fmt.Errorf("%s is required", field)
		}
	}
	return nil
}

// account is the gate between a parent and the Secrets that it names.
func (b *builder) account(l login) (scm.Account, error) {
	if !b.world.Settings.Params.SCMProviders {
		return scm.Account{}, errors.New("this generator is turned off by applicationsetcontroller.enable.scm.providers in argocd-cmd-params-cm")
	}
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
		User:      l.user,
		Region:    l.region,
		Role:      l.role,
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

// Decisions implements generators.Services.
func (b *builder) Decisions(g *v1alpha1.ClusterDecisionGenerator) ([]generators.Decision, error) {
	selector, err := metav1.LabelSelectorAsSelector(&g.LabelSelector)
	switch {
	case err != nil:
		return nil, fmt.Errorf("correct the labelSelector: %w", err)
	case g.ConfigMapRef == "":
		return nil, errors.New("configMapRef is required")
	case selector.Empty() == (g.Name == ""):
		return nil, errors.New("give exactly one of name and labelSelector")
	}

	question := scm.Decisions{Namespace: b.world.Settings.Namespace, ConfigMap: g.ConfigMapRef, Name: g.Name, Selector: selector.String()}
	answer, err := ask[[]scm.Decision](b, question, Seconds(g.RequeueAfterSeconds, defaultDecisionPeriod))
	decisions := make([]generators.Decision, len(answer))
	for i, decision := range answer {
		decisions[i] = generators.Decision(decision)
	}
	return decisions, err
}
