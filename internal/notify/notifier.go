package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	enginehttp "github.com/argoproj/notifications-engine/pkg/util/http"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	maxSubscriptions = 100
	// clockInterval is how often a trigger that reads the clock is run.
	clockInterval = time.Minute
)

// Options connects a Notifier to the reconcilers. None of its functions may block.
type Options struct {
	Settings func() *settings.Settings
	// ReadTeam reads a team's own configuration, and may block. It is nil unless teams may have one.
	ReadTeam func(ctx context.Context, namespace string) (settings.Notifications, error)
	// TeamChanged asks that all the objects of a namespace be reconciled.
	TeamChanged func(namespace string)
	// Delivered asks that a subject pass through Record and be stored soon, since a crash before that repeats a message.
	Delivered func(Subject)
	// Wake asks for a reconcile, because a subject's Trouble has changed, or a full queue has room again.
	Wake func(Subject)
	// ConfirmLeases, if set, waits while a renewal is late, and fails once another replica may be delivering the same messages.
	ConfirmLeases func(context.Context) error
	Log           *slog.Logger
}

// Notifier is safe for concurrent use.
type Notifier struct {
	options  Options
	teams    *teams
	delivery *delivery

	mu sync.Mutex
	// own is the control plane's configuration, as parsed from ownGiven. It is nil until someone needs it.
	own      *Config
	ownGiven settings.Notifications
}

// New makes a Notifier that delivers until the context ends.
func New(ctx context.Context, options Options) *Notifier {
	UseSettings(options.Settings)
	n := &Notifier{options: options, teams: newTeams(ctx, options)}
	n.delivery = newDelivery(ctx, options, n.configOf)
	return n
}

// UseSettings has the library's services trust argocd-tls-certs-cm, and lets their replies be heard.
func UseSettings(current func() *settings.Settings) {
	listenToLibrary()
	enginehttp.SetCertResolver(func(address string) ([]string, error) {
		host, _, _ := net.SplitHostPort(address)
		certificates := current().TLSCertificates(cmp.Or(host, address))
		if certificates == "" {
			return nil, nil
		}
		return []string{certificates}, nil
	})
}

// configOf takes an empty team for the control plane. It returns nil for a team that has none.
func (n *Notifier) configOf(team string) *Config {
	if team != "" {
		return n.teams.config(team)
	}
	given := n.options.Settings().Notifications
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.own == nil || !given.Equal(n.ownGiven) {
		n.own = Parse(given, "")
		n.ownGiven = given
		logProblems(n.options.Log, n.own)
	}
	return n.own
}

func logProblems(log *slog.Logger, config *Config) {
	for _, key := range slices.Sorted(maps.Keys(config.Problems)) {
		log.Warn("A notification setting cannot be used", "team", config.Team, "cause", config.Problems[key].Error())
	}
}

// configsFor lists the configurations that can concern a subject. Mostly there is none.
func (n *Notifier) configsFor(subject Subject) []*Config {
	current := n.options.Settings()
	isAnnotated := subject.isAnnotated()
	var configs []*Config
	if isAnnotated || current.Notifications.Data["subscriptions"] != "" {
		configs = append(configs, n.configOf(""))
	}
	if namespace := subject.Object.GetNamespace(); namespace != current.Namespace {
		if own := n.teams.config(namespace); own != nil {
			configs = append(configs, own)
		}
	}
	return configs
}

// Recorded is the result of Record.
type Recorded struct {
	// Annotations are the subject's, with its state and its outbox brought up to date. They are the same map if neither has changed.
	Annotations map[string]string
	// Again is when to call Record even if nothing changes. It is zero if there is no need.
	Again time.Duration
}

// IsSubscribed reports whether anyone may be told of a subject.
func (n *Notifier) IsSubscribed(subject Subject) bool {
	return slices.ContainsFunc(n.configsFor(subject), func(config *Config) bool { return len(config.Subscriptions(subject)) > 0 })
}

// Record runs the triggers on a subject that is about to be stored. Store the annotations in the same write if you can, and then call Offer.
func (n *Notifier) Record(subject Subject) Recorded {
	given := subject.Object.GetAnnotations()
	configs := n.configsFor(subject)
	if len(configs) == 0 && given[v1alpha1.AnnotationOutbox] == "" {
		return Recorded{Annotations: given}
	}

	now := time.Now()
	sent := readState(given)
	recorded := Recorded{Annotations: map[string]string{}}
	var due []message
	for _, config := range configs {
		messages, readsClock := config.due(subject, sent, now)
		due = append(due, messages...)
		if readsClock {
			recorded.Again = clockInterval
		}
	}

	box := readOutbox(given).without(func(_ event, m message) bool {
		isSettled, isFailing := n.delivery.standing(subject, m.ID)
		if isFailing && !isStillWanted(m, subject, configs) {
			n.delivery.logDrop(subject, m, "it keeps failing, and its subscription has been removed")
			// The status that goes with this write still tells of the failure.
			recorded.Again = time.Millisecond
			return true
		}
		return isSettled
	})
	if len(due) > 0 {
		box = append(box, event{At: metav1.NewTime(now), Messages: due, Status: gistOf(subject.Object)})
	}
	maps.Copy(recorded.Annotations, given)
	sent.store(recorded.Annotations)
	for _, dropped := range box.store(recorded.Annotations) {
		n.delivery.logDrop(subject, dropped, "the object's outbox is full")
	}
	return recorded
}

func isStillWanted(m message, subject Subject, configs []*Config) bool {
	return slices.ContainsFunc(configs, func(config *Config) bool { return slices.Contains(config.Subscriptions(subject), m.Subscription) })
}

// due notes each condition's verdict in the state, and lists the messages that are new.
func (c *Config) due(subject Subject, sent *state, now time.Time) (due []message, readsClock bool) {
	variables := sync.OnceValue(func() map[string]any {
		return c.variables(&facts{subject: subject, repo: repository{subject: subject}}, "")
	})
	verdicts := map[*condition]verdict{}
	subscriptions := c.Subscriptions(subject)
	for _, subscription := range subscriptions[:min(len(subscriptions), maxSubscriptions)] {
		// Nothing is noted for one that cannot be used, so that it fires once it is mended.
		if c.Check(subscription) != nil {
			continue
		}
		for _, condition := range c.triggers[subscription.Trigger].conditions {
			if _, isKnown := verdicts[condition]; !isKnown {
				verdicts[condition] = condition.evaluate(variables())
			}
			verdict := verdicts[condition]
			readsClock = readsClock || condition.readsClock()
			if sent.note(stateKey(c.Team, subscription, condition, verdict.oncePer), verdict.holds, now) {
				const idLength = 10
				due = append(due, message{ID: rand.Text()[:idLength], Subscription: subscription, Templates: condition.Send, Team: c.Team})
			}
		}
	}
	return due, readsClock
}

// Check says why a subscription cannot be used.
func (c *Config) Check(subscription Subscription) error {
	found := c.triggers[subscription.Trigger]
	switch {
	case found == nil:
		return fmt.Errorf("there is no trigger %q: correct the name, or add it to ConfigMap %s", subscription.Trigger, settings.NotificationsConfigMap)
	case found.problem != nil:
		return c.Problems["trigger."+subscription.Trigger]
	}
	_, err := c.usable(subscription.Service)
	return err
}

// Offer queues the messages in the outbox of a subject as it is stored. Those that are queued already stay as they are.
func (n *Notifier) Offer(subject Subject) {
	n.delivery.offer(subject, readOutbox(subject.Object.GetAnnotations()))
}

// HasQueued reports whether any message of an object is on its way.
func (n *Notifier) HasQueued(uid types.UID) bool { return n.delivery.has(uid) }

// Trouble is the message of a subject's condition NotificationWarning. It is empty if all is well.
func (n *Notifier) Trouble(subject Subject) string {
	troubles := Mistakes(subject, n.configsFor(subject))
	if failure := n.delivery.failureOf(subject); failure != "" {
		troubles = append(troubles, failure)
	}
	const maxShown = 3
	return strings.Join(troubles[:min(len(troubles), maxShown)], "; ")
}

// Mistakes says why some of a subject's subscriptions send nothing. It is enough that one configuration can serve each.
func Mistakes(subject Subject, configs []*Config) []string {
	var mistakes []string
	for _, config := range configs {
		subscriptions := config.Subscriptions(subject)
		if len(subscriptions) > maxSubscriptions {
			mistakes = append(mistakes, fmt.Sprintf("only the first %d of its subscriptions are served: remove some", maxSubscriptions))
		}
		for _, subscription := range subscriptions {
			isServed := slices.ContainsFunc(configs, func(other *Config) bool { return other.Check(subscription) == nil })
			if !isServed {
				mistakes = append(mistakes, configs[len(configs)-1].Check(subscription).Error())
			}
		}
	}
	slices.Sort(mistakes)
	return slices.Compact(mistakes)
}

// Forget follows the deletion of an object. Its messages that are queued are still sent.
func (n *Notifier) Forget(uid types.UID) { n.delivery.forget(uid) }
