package notify

import (
	"fmt"

	"sigs.k8s.io/yaml"
)

// Trial is one message that a trigger would send for a subject as it is now.
type Trial struct {
	Subscription
	// When is the condition, and Holds its verdict. Error says why it could not be evaluated, which counts as false.
	When  string `json:"when"`
	Holds bool   `json:"holds"`
	Error string `json:"error,omitempty"`
	// WasSent is true if the state annotation has this very message, so that the controller will not send it again.
	WasSent bool `json:"wasSent"`
	// Message is what the service is given, as YAML with the Secret's values masked.
	Message string `json:"message"`
	// Send delivers it, and leaves the state alone.
	Send func() error `json:"-"`
}

// Try formats a subscription's messages, whether or not their conditions hold.
func (c *Config) Try(subject Subject, subscription Subscription) ([]Trial, error) {
	if err := c.Check(subscription); err != nil {
		return nil, err
	}
	to := c.services[subscription.Service]
	sent := readState(subject.Object.GetAnnotations())

	var trials []Trial
	for _, condition := range c.triggers[subscription.Trigger].conditions {
		notification, err := c.format(subject, condition.Send, to, subscription.Recipient)
		if err != nil {
			return nil, fmt.Errorf("the message to %s: %s", subscription.Service, c.Redact(err.Error()))
		}
		text, err := yaml.Marshal(notification)
		if err != nil {
			return nil, err
		}

		verdict := condition.evaluate(c.variables(&facts{subject: subject, repo: repository{subject: subject}}, ""))
		_, wasSent := sent.sentAt[stateKey(c.Team, subscription, condition, verdict.oncePer)]
		trial := Trial{
			Subscription: subscription,
			When:         condition.When,
			Holds:        verdict.holds,
			WasSent:      wasSent,
			Message:      c.Redact(string(text)),
			Send:         func() error { return c.send(to, notification, subscription.Recipient, &replies{}) },
		}
		if verdict.err != nil {
			trial.Error = c.Redact(verdict.err.Error())
		}
		trials = append(trials, trial)
	}
	return trials, nil
}
