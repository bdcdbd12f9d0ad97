package monitor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// copiedLabels is a metric that repeats some of an object's Kubernetes labels.
type copiedLabels struct {
	metric *prometheus.Desc
	keys   []string
}

var notInLabelName = regexp.MustCompile(`\W`)

func copyLabels(metric string, identity []string, flag string, keys []string) (copiedLabels, error) {
	keys = cleanList(keys)
	var names []string
	for _, key := range keys {
		name := "label_" + notInLabelName.ReplaceAllString(key, "_")
		if earlier := slices.Index(names, name); earlier >= 0 {
			return copiedLabels{}, fmt.Errorf("%s has %q and %q, which would both be served as %s: remove one", flag, keys[earlier], key, name)
		}
		names = append(names, name)
	}
	help := "Always 1. It has the labels that " + flag + " names."
	return copiedLabels{metric: prometheus.NewDesc(metric, help, slices.Concat(identity, names), nil), keys: keys}, nil
}

func (c copiedLabels) collect(out page, labels map[string]string, identity ...string) {
	if len(c.keys) == 0 {
		return
	}
	values := slices.Clone(identity)
	for _, key := range c.keys {
		values = append(values, labels[key])
	}
	out.gauge(c.metric, 1, values...)
}

// cleanList drops blanks and repeats.
func cleanList(items []string) []string {
	var clean []string
	for _, item := range items {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(clean, item) {
			clean = append(clean, item)
		}
	}
	return clean
}

// login captures the scheme of a URL, which may have none, and the user before any password.
var login = regexp.MustCompile(`^([^/:@]+://)?([^/:]*)(?::[^/]*)?@`)

// withoutCredentials drops the login and the query. Only SSH keeps its user, which elsewhere may be a token.
func withoutCredentials(location string) string {
	location = strings.TrimSpace(location)
	if match := login.FindStringSubmatch(location); match != nil {
		scheme, user := match[1], match[2]
		rest := location[len(match[0]):]
		if scheme == "" || strings.EqualFold(scheme, "ssh://") {
			rest = user + "@" + rest
		}
		location = scheme + rest
	}
	if query := strings.IndexAny(location, "?#"); query >= 0 {
		location = location[:query]
	}
	return validText(location)
}

// validText is for what comes from a Secret. Prometheus refuses a label that is not UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// RepositoryLabel spells a repository as Argo CD's label repo does, but without credentials.
func RepositoryLabel(repoURL string) string {
	return settings.NormalizeURL(withoutCredentials(repoURL))
}

// ServerLabels gives the label dest_server. It looks each cluster up once, however many apps it has.
type ServerLabels struct {
	settings *settings.Settings
	known    map[v1alpha1.ApplicationDestination]string
}

// NewServerLabels makes one for a single scrape.
func NewServerLabels(current *settings.Settings) ServerLabels {
	return ServerLabels{settings: current, known: map[v1alpha1.ApplicationDestination]string{}}
}

// Of is empty for an app whose cluster is not registered.
func (s ServerLabels) Of(app *v1alpha1.Application) string {
	destination := app.Spec.Destination
	destination.Namespace = ""
	label, found := s.known[destination]
	if !found {
		label = serverLabel(s.settings, destination)
		s.known[destination] = label
	}
	return label
}

func serverLabel(current *settings.Settings, destination v1alpha1.ApplicationDestination) string {
	cluster, _ := current.Cluster(destination)
	return withoutCredentials(cluster.Server)
}
