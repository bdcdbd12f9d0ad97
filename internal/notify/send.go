package notify

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/argoproj/notifications-engine/pkg/services"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	deliveries = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "flotilla_notifications_total",
		Help: "Tries to send a notification, by service and result: delivered, failed or dropped.",
	}, []string{"service", "result"})
	queued = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "flotilla_notifications_queued",
		Help: "Notifications that wait to be delivered, by service.",
	}, []string{"service"})
)

var (
	// address finds a URL in the library's errors. Its path is often a token.
	address = regexp.MustCompile(`(https?://)(?:[^/\s"@]*@)?([^/\s"?]+)[^\s"]*`)
	// localPort changes with each try, and so would change the status each time.
	localPort = regexp.MustCompile(`\S+:\d+->`)
)

// send calls a service once. Its error holds no secret.
func (c *Config) send(to *service, notification *services.Notification, recipient string, heard *replies) error {
	destination := services.Destination{Service: to.name, Recipient: recipient}
	call := func() error { return to.sender.Send(*notification, destination) }
	err := heard.during(func() error { return recovering(call) })
	return heard.judge(c.withoutSecrets(err))
}

func (c *Config) withoutSecrets(err error) error {
	if err == nil {
		return nil
	}
	if refused, isRefusal := errors.AsType[*refusal](err); isRefusal {
		reply := c.Redact(refused.reply)
		refused.reply = strings.ToValidUTF8(reply[:min(len(reply), maxShownReply)], "")
		return refused
	}
	text := address.ReplaceAllString(c.Redact(err.Error()), "$1$2")
	return errors.New(cut(localPort.ReplaceAllString(text, "")))
}

// recovering is for the library, some of whose services panic on a malformed address.
func recovering(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("check its options and its template, on which it crashed: %v", cause)
		}
	}()
	return call()
}

// mistake is a failure that lies in the configuration.
type mistake struct{ error }

// describeFailure tells a team nothing of what an address answered, or it could use the controller to read what only that can reach.
func describeFailure(err error, team string) string {
	_, isMistake := errors.AsType[mistake](err)
	if team == "" || isMistake {
		return err.Error()
	}
	return "the controller's log has the cause"
}
