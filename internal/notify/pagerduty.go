package notify

import (
	"context"
	"errors"
	"net/http"

	"github.com/PagerDuty/go-pagerduty"
	"github.com/argoproj/notifications-engine/pkg/services"
	"sigs.k8s.io/yaml"
)

// incidents stands in for the library's service pagerduty, the only one whose replies cannot be seen from outside.
type incidents struct {
	client *pagerduty.Client
	from   string
}

func newIncidents(encoded []byte) (*incidents, error) {
	var options services.PagerDutyOptions
	if err := yaml.Unmarshal(encoded, &options); err != nil {
		return nil, err
	}
	client := pagerduty.NewClient(options.Token)
	client.HTTPClient = http.DefaultClient
	return &incidents{client: client, from: options.From}, nil
}

// Send implements services.NotificationService.
func (i *incidents) Send(notification services.Notification, destination services.Destination) error {
	wanted := notification.PagerDuty
	if wanted == nil {
		return errors.New("its template needs a block pagerduty")
	}
	ctx, cancel := context.WithTimeout(context.Background(), webhookTimeout)
	defer cancel()
	_, err := i.client.CreateIncidentWithContext(ctx, i.from, &pagerduty.CreateIncidentOptions{
		Title:    wanted.Title,
		Urgency:  wanted.Urgency,
		Body:     &pagerduty.APIDetails{Type: "incident_details", Details: wanted.Body},
		Priority: &pagerduty.APIReference{Type: "priority", ID: wanted.PriorityId},
		Service:  &pagerduty.APIReference{Type: "service_reference", ID: destination.Recipient},
	})
	return err
}
