package controllers

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

func (in *installation) addWebhookServer(mgr manager.Manager) error {
	if in.options.WebhookAddress == "" {
		return nil
	}
	handler := &webhook.Handler{Settings: in.webhookSettings, Deliver: in.deliver, Log: logr.FromSlogHandler(in.options.Log.Handler())}
	mux := http.NewServeMux()
	mux.HandleFunc(webhook.Path, func(w http.ResponseWriter, r *http.Request) {
		if !in.synced.Load() {
			http.Error(w, "this replica is still starting", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	})
	server := &http.Server{Addr: in.options.WebhookAddress, Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute}
	return mgr.Add(&manager.Server{Name: "webhook", Server: server, ShutdownTimeout: new(time.Second)})
}

func (in *installation) webhookSettings() *settings.Settings {
	if in.leading.Load() {
		return in.plane.Settings()
	}
	return in.plane.ReadSettings()
}

// deliver has a standby pass the event on through a ConfigMap, of which each write is one watch event for the leader.
// Nothing is lost while there is no leader either, because a new one looks at every repository.
func (in *installation) deliver(ctx context.Context, event webhook.Event) error {
	if in.leading.Load() {
		in.receive(event)
		return nil
	}
	encoded, err := json.Marshal(event)
	if err != nil {
		return err
	}
	data := map[string]string{"event": string(encoded), "at": time.Now().Format(time.RFC3339Nano)}
	return in.client.Apply(ctx, applycorev1.ConfigMap(controlplane.RelayName, in.options.Namespace).WithData(data), client.ForceOwnership)
}

func (in *installation) receiveRelayed(object client.Object) {
	relay, exists := object.(*corev1.ConfigMap)
	if !exists || relay.Name != controlplane.RelayName {
		return
	}
	var event webhook.Event
	if json.Unmarshal([]byte(relay.Data["event"]), &event) == nil {
		in.receive(event)
	}
}

func (in *installation) receive(event webhook.Event) {
	in.hub.Pushed(event.URLs...)
	in.services.PullRequestsChanged(event.Names...)
}
