package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/argoproj/notifications-engine/pkg/services"
	"github.com/argoproj/notifications-engine/pkg/templates"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/render"
)

// fetchPatience is how long a template waits for a commit. It is within the time limit of one template.
const fetchPatience = 4 * time.Second

// template is a user's own, or else built in. Its problem is set if it cannot be used.
type template struct {
	// blocks holds message, and one block for each type of service. Their shapes are the services' own.
	blocks  map[string]any
	builtIn *builtIn
	problem error
}

func parseTemplate(key, text string) *template {
	t := &template{}
	t.problem = decode(key, text, &t.blocks)
	if t.problem != nil {
		return t
	}
	// This finds a field of the wrong shape, and a template that does not parse.
	var typed services.Notification
	t.problem = decode(key, text, &typed)
	if t.problem == nil {
		_, t.problem = templates.NewService(map[string]services.Notification{key: typed})
	}
	return t
}

// blocksFor leaves out the blocks of other services, so that a mistake in one of those does not fail this.
func (t *template) blocksFor(to *service) map[string]any {
	blocks := map[string]any{"message": t.blocks["message"], to.kind: t.blocks[to.kind]}
	if byName, _ := t.blocks[to.kind].(map[string]any); to.kind == "webhook" {
		blocks[to.kind] = nil
		if own := byName[to.name]; own != nil {
			blocks[to.kind] = map[string]any{to.name: own}
		}
	}
	return blocks
}

// format merges templates into one message.
//
// The library would run users' templates with no limit of time or size. So they are
// run here, and the library is given templates that only look the results up.
func (c *Config) format(subject Subject, templateNames []string, to *service, recipient string) (*services.Notification, error) {
	f := &facts{subject: subject, repo: repository{subject: subject, patience: fetchPatience, markup: to.markup}}
	variables := c.variables(f, to.name)
	variables["serviceType"] = to.name
	variables["recipient"] = recipient

	engine := render.ForMessages()
	var results []string
	lookUp := func(result string) string {
		results = append(results, result)
		return fmt.Sprintf("{{index .results %d}}", len(results)-1)
	}
	run := func(text string) (string, error) {
		result, err := engine.String(text, variables)
		return lookUp(result), err
	}
	keep := func(text string) (string, error) { return lookUp(text), nil }

	prepared := map[string]services.Notification{}
	for _, name := range templateNames {
		t := c.templates[name]
		var notification services.Notification
		var err error
		switch {
		case t == nil:
			return nil, fmt.Errorf("there is no template %q: add it to ConfigMap %s", name, settings.NotificationsConfigMap)
		case t.problem != nil:
			err = t.problem
		case t.builtIn != nil:
			notification, err = prepare(t.builtIn.blocks(f, to), keep)
		default:
			notification, err = prepare(t.blocksFor(to), run)
		}
		if err != nil {
			return nil, c.problemIn("template."+name, err)
		}
		prepared[name] = notification
	}

	variables["results"] = results
	return merge(prepared, templateNames, variables)
}

// prepare replaces each string that holds a template.
func prepare(blocks map[string]any, replace func(string) (string, error)) (services.Notification, error) {
	var notification services.Notification
	replaced, err := render.Strings(&blocks, replace)
	if err != nil {
		return notification, err
	}
	return notification, yaml.Unmarshal([]byte(mustJSON(replaced)), &notification)
}

func merge(prepared map[string]services.Notification, names []string, variables map[string]any) (*services.Notification, error) {
	merger, err := templates.NewService(prepared)
	if err != nil {
		return nil, err
	}
	notification, err := merger.FormatNotification(variables, names...)
	if err == nil && notification.Email != nil {
		// A line break would end the header.
		notification.Email.Subject = strings.Join(strings.Fields(notification.Email.Subject), " ")
	}
	return notification, err
}
