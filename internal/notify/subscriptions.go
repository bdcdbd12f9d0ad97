package notify

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/argoproj/notifications-engine/pkg/services"
	"github.com/argoproj/notifications-engine/pkg/subscriptions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// subscriptionPrefix starts both subscribe.… and subscriptions.
	subscriptionPrefix = "notifications.argoproj.io/subscri"
	// oldProjectSuffix ends the annotations that projects used to have.
	oldProjectSuffix = "recipients.argocd-notifications.argoproj.io"
)

// Subscription is one trigger's messages to one recipient.
type Subscription struct {
	Trigger   string `json:"trigger"`
	Service   string `json:"service"`
	Recipient string `json:"recipient,omitempty"`
}

// SubscriptionsOn picks an object's annotations that subscribe. It is nil if there are none.
func SubscriptionsOn(object metav1.Object) map[string]string {
	var picked map[string]string
	for key, value := range object.GetAnnotations() {
		if !strings.HasPrefix(key, subscriptionPrefix) && !strings.HasSuffix(key, oldProjectSuffix) {
			continue
		}
		if picked == nil {
			picked = map[string]string{}
		}
		picked[key] = value
	}
	return picked
}

// isAnnotated is a quick test that spares an object with no subscription all other work.
func (s Subject) isAnnotated() bool {
	for _, project := range s.Projects {
		if SubscriptionsOn(project) != nil {
			return true
		}
	}
	return SubscriptionsOn(s.Object) != nil || (s.Parent != nil && SubscriptionsOn(s.Parent) != nil)
}

// Subscriptions lists all that concern a subject, in order.
//
// One on a set or a source passes the usual triggers on to its children, and keeps any other for itself.
func (c *Config) Subscriptions(subject Subject) []Subscription {
	all := c.annotated(subject.Object)
	general := c.general(subject.Object)
	if subject.app() == nil {
		all = slices.DeleteFunc(all, func(s Subscription) bool { return isForApps(s.Trigger) && s.Trigger != onDeletionHeld })
		general = slices.DeleteFunc(general, func(s Subscription) bool { return s.Trigger != onDeletionHeld && s.Trigger != onParentFailed })
	}
	all = append(all, general...)
	for _, project := range subject.Projects {
		all = append(all, c.annotated(project)...)
	}
	if subject.Parent != nil {
		all = append(all, slices.DeleteFunc(c.annotated(subject.Parent), func(s Subscription) bool { return !isForApps(s.Trigger) })...)
	}

	slices.SortFunc(all, func(a, b Subscription) int {
		return cmp.Or(cmp.Compare(a.Trigger, b.Trigger), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Recipient, b.Recipient))
	})
	return slices.Compact(all)
}

func (c *Config) annotated(object metav1.Object) []Subscription {
	annotations := SubscriptionsOn(object)
	var found []Subscription
	for key, recipients := range annotations {
		if trigger, isOld := strings.CutSuffix(key, oldProjectSuffix); isOld {
			found = append(found, c.expand(strings.Fields(strings.TrimSuffix(trigger, ".")), strings.Split(recipients, ","))...)
		}
	}
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, subscriptionPrefix) })

	byTrigger := subscriptions.NewAnnotations(annotations).GetDestinations(c.defaultTriggers, c.defaultTriggersByService)
	for trigger, destinations := range byTrigger {
		for _, destination := range slices.DeleteFunc(destinations, func(d services.Destination) bool { return d.Service == "" }) {
			found = append(found, Subscription{Trigger: trigger, Service: destination.Service, Recipient: destination.Recipient})
		}
	}
	return found
}

// general lists those of the ConfigMap's key subscriptions that select an object.
func (c *Config) general(object metav1.Object) []Subscription {
	var found []Subscription
	for _, given := range c.subscriptions {
		if given.Selector == nil || given.Selector.Matches(labels.Set(object.GetLabels())) {
			found = append(found, c.expand(given.Triggers, given.Recipients)...)
		}
	}
	return found
}

// expand takes recipients of the form SERVICE or SERVICE:RECIPIENT.
func (c *Config) expand(triggers, recipients []string) []Subscription {
	if len(triggers) == 0 {
		triggers = c.defaultTriggers
	}
	var found []Subscription
	for _, text := range recipients {
		service, rest, _ := strings.Cut(strings.TrimSpace(text), ":")
		// Argo CD's state keys have the recipient only as far as its next colon.
		recipient, _, _ := strings.Cut(rest, ":")
		for _, trigger := range triggers {
			found = append(found, Subscription{Trigger: trigger, Service: service, Recipient: recipient})
		}
	}
	return found
}
