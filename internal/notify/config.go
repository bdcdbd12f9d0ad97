// Package notify tells people what has happened to an Application, a set or a source. It reads
// Argo CD's argocd-notifications-cm, and sends through the services of notifications-engine.
//
// A message takes three steps, so that no sync waits for it and no restart loses it:
//
//  1. Notifier.Record runs the triggers on an object that is about to be stored, and adds what is due to the object's outbox.
//  2. Notifier.Offer hands the outbox, once it is stored, to the queue of each service.
//  3. A message that has been delivered is left out by the next Record.
package notify

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argoproj/notifications-engine/pkg/services"
	"github.com/argoproj/notifications-engine/pkg/subscriptions"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Config is one ConfigMap and its Secret, on top of what is built in. It is immutable. A bad key fails only what uses it.
type Config struct {
	// Team is the namespace of a team's own configuration. It is empty for the control plane's.
	Team string
	// Problems holds, by key of the ConfigMap, why that cannot be used.
	Problems map[string]error

	services  map[string]*service
	triggers  map[string]*trigger
	templates map[string]*template

	subscriptions            subscriptions.DefaultSubscriptions
	defaultTriggers          []string
	defaultTriggersByService map[string][]string
	context                  map[string]string
	secrets                  map[string]string
	redactor                 *diff.Redactor
}

// service is a place to send to. Its problem is set if it cannot be used.
type service struct {
	name, kind string
	markup     markup
	sender     services.NotificationService
	problem    error
}

// ambientKinds act with the controller's own cloud identity, or read its files.
var ambientKinds = []string{"awssqs", "gcppubsub"}

// Parse reads a configuration. team is empty for the control plane's.
func Parse(given settings.Notifications, team string) *Config {
	c := &Config{
		Team:                     team,
		Problems:                 map[string]error{},
		services:                 map[string]*service{},
		triggers:                 maps.Clone(builtInTriggers()),
		templates:                maps.Clone(builtInTemplates()),
		defaultTriggers:          builtInDefaultTriggers,
		defaultTriggersByService: map[string][]string{},
		secrets:                  given.Secrets,
		redactor:                 diff.NewRedactor(),
	}
	c.redactor.AddValues(slices.Collect(maps.Values(given.Secrets))...)

	data := map[string]string{}
	if given.Secrets[slackTokenKey] != "" {
		data["service.slack"] = "token: $" + slackTokenKey
	}
	maps.Copy(data, given.Data)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if err := c.read(key, data[key]); err != nil {
			c.Problems[key] = c.problemIn(key, err)
		}
	}
	if given.Secrets[oldServicesKey] != "" {
		c.Problems[oldServicesKey] = fmt.Errorf("the key %s of Secret %s is not read: write each service as a key service.TYPE of the ConfigMap",
			oldServicesKey, settings.NotificationsSecret)
	}
	return c
}

const (
	slackTokenKey  = "slack-token"
	oldServicesKey = "notifiers.yaml"
)

func (c *Config) problemIn(key string, err error) error {
	return fmt.Errorf("correct the key %s of ConfigMap %s: %s", key, settings.NotificationsConfigMap, c.Redact(err.Error()))
}

// Redact masks the values of the Secret.
func (c *Config) Redact(text string) string { return c.redactor.Text(text) }

func (c *Config) read(key, text string) error {
	section, name, _ := strings.Cut(key, ".")
	switch {
	case section == "service":
		return c.readService(key, name, text)
	case section == "trigger":
		c.triggers[name] = parseTrigger(key, text)
		return c.triggers[name].problem
	case section == "template":
		c.templates[name] = parseTemplate(key, text)
		return c.templates[name].problem
	case key == "defaultTriggers":
		c.defaultTriggers = nil
		return decode(key, text, &c.defaultTriggers)
	case section == "defaultTriggers":
		var triggers []string
		err := decode(key, text, &triggers)
		c.defaultTriggersByService[name] = triggers
		return err
	case key == "subscriptions":
		return decode(key, text, &c.subscriptions)
	case key == "context":
		return decode(key, text, &c.context)
	case key == "config.yaml":
		return errors.New("this old form is not read: give each trigger and template a key of its own")
	}
	return nil
}

// decode is as lenient as Argo CD is, for which a number or a boolean will do as text.
func decode(key, text string, into any) error {
	asJSON, err := document.First(key, []byte(text))
	if err != nil {
		return err
	}
	return yaml.Unmarshal(asJSON, into)
}

func (c *Config) readService(key, kindAndName, text string) error {
	kind, name, isNamed := strings.Cut(kindAndName, ".")
	if !isNamed {
		name = kind
	}
	s := &service{name: name, kind: kind}
	c.services[name] = s
	switch {
	case strings.Contains(name, "."):
		s.problem = errors.New("write it as service.TYPE or service.TYPE.NAME")
	case c.Team != "" && slices.Contains(ambientKinds, kind):
		s.problem = fmt.Errorf("a team may not use %s, which can act as the controller: use a webhook", kind)
	default:
		s.problem = s.connect(key, text, c)
	}
	return s.problem
}

func (s *service) connect(key, text string, c *Config) error {
	var tree any
	if err := decode(key, text, &tree); err != nil {
		return err
	}
	if missing := missingSecretKey(tree, c.secrets); missing != "" {
		return fmt.Errorf("it uses $%s, and Secret %s has no such key", missing, settings.NotificationsSecret)
	}
	options, err := yaml.Marshal(withSecrets(tree, c.secrets))
	if err != nil {
		return err
	}
	if c.Team != "" && s.kind == "slack" && namesSlackServer(options) {
		return errors.New("a team may not set apiURL, because that server could hold up everyone's messages to Slack: remove it, or use a webhook")
	}
	s.markup = markupOf(s.kind, options)
	switch s.kind {
	case "webhook":
		s.sender, err = newWebhook(options)
	case "pagerduty":
		s.sender, err = newIncidents(options)
	default:
		s.sender, err = services.NewService(s.kind, options)
	}
	return err
}

// namesSlackServer matters because the library has one rate limit and one list of channels for all Slack services, which any reply can change.
func namesSlackServer(options []byte) bool {
	var slack services.SlackOptions
	return yaml.Unmarshal(options, &slack) == nil && slack.ApiURL != ""
}

// usable returns a service, or says why there is none.
func (c *Config) usable(name string) (*service, error) {
	s := c.services[name]
	switch {
	case s == nil:
		return nil, fmt.Errorf("there is no service %q: correct the subscription, or add the service to ConfigMap %s", name, settings.NotificationsConfigMap)
	case s.problem != nil:
		return nil, c.problemIn("for the service "+name, s.problem)
	}
	return s, nil
}
