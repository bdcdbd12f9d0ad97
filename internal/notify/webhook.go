package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/argoproj/notifications-engine/pkg/services"
	enginehttp "github.com/argoproj/notifications-engine/pkg/util/http"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/retryafter"
)

const (
	webhookTimeout = 30 * time.Second
	// A reply is cut to maxShownReply only once it is masked, since a secret that is cut in two would not be found.
	maxReplyBytes = 16 << 10
	maxShownReply = 200
)

// webhook stands in for the library's, which has no time limit, and hides the status and Retry-After of a reply.
type webhook struct{ options services.WebhookOptions }

func newWebhook(encoded []byte) (*webhook, error) {
	var given struct {
		services.WebhookOptions
		// The queue does the retrying, so these are accepted in any form, and ignored.
		RetryWaitMin json.RawMessage `json:"retryWaitMin"`
		RetryWaitMax json.RawMessage `json:"retryWaitMax"`
	}
	if err := yaml.Unmarshal(encoded, &given); err != nil {
		return nil, err
	}
	if given.URL == "" {
		return nil, errors.New("it needs a url")
	}
	return &webhook{options: given.WebhookOptions}, nil
}

// refusal is a reply that is no success.
type refusal struct {
	status     int
	reply      string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("it answered with %d: %s", r.status, r.reply) }

// isAboutTheMessage is true if the service works, so that other messages need not wait.
func (r *refusal) isAboutTheMessage() bool {
	isBusy := r.retryAfter > 0 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
	return r.status < http.StatusInternalServerError && !isBusy
}

// Send implements services.NotificationService.
func (w *webhook) Send(notification services.Notification, destination services.Destination) error {
	ctx, cancel := context.WithTimeout(context.Background(), webhookTimeout)
	defer cancel()
	request, err := w.newRequest(ctx, notification, destination.Service)
	if err != nil {
		return errors.New("its url or its method is not valid")
	}
	transport := enginehttp.NewTransport(w.options.TransportOptions, w.options.URL, w.options.InsecureSkipVerify)
	defer transport.CloseIdleConnections()

	response, err := (&http.Client{Transport: transport}).Do(request)
	// The address often holds a token.
	if withAddress, hasAddress := errors.AsType[*url.Error](err); hasAddress {
		return withAddress.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)) // What could be read will do.
	return &refusal{status: response.StatusCode, reply: strings.TrimSpace(string(reply)), retryAfter: retryafter.Of(response.Header)}
}

func (w *webhook) newRequest(ctx context.Context, notification services.Notification, name string) (*http.Request, error) {
	wanted, hasOwnEntry := notification.Webhook[name]
	if !hasOwnEntry {
		wanted.Body = notification.Message
	}
	address := w.options.URL
	if wanted.Path != "" {
		address = strings.TrimRight(address, "/") + "/" + strings.TrimLeft(wanted.Path, "/")
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(wanted.Method, http.MethodGet), address, strings.NewReader(wanted.Body))
	if err != nil {
		return nil, err
	}

	if strings.HasPrefix(strings.TrimSpace(wanted.Body), "{") {
		request.Header.Set("Content-Type", "application/json")
	}
	for _, header := range w.options.Headers {
		request.Header.Set(header.Name, header.Value)
	}
	if login := w.options.BasicAuth; login != nil {
		request.SetBasicAuth(login.Username, login.Password)
	}
	return request, nil
}
