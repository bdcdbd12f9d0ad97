package controllers

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

// relayName is the ConfigMap through which a standby passes webhooks to the leader. Each write is one watch event there.
const relayName = "flotilla-webhooks"

func (in *instance) addWebhookServer(mgr manager.Manager) error {
	if in.options.WebhookAddress == "" {
		return nil
	}
	mux := http.NewServeMux()
	handler := &webhook.Handler{Settings: in.webhookSettings, Deliver: in.deliver, Log: in.log}
	mux.HandleFunc(webhook.Path, func(w http.ResponseWriter, r *http.Request) {
		if !in.synced.Load() {
			http.Error(w, "this replica is still starting", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	})
	return mgr.Add(&manager.Server{Name: "webhook", ShutdownTimeout: new(time.Second), Server: &http.Server{
		Addr: in.options.WebhookAddress, Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute,
	}})
}

func (in *instance) webhookSettings() *settings.Settings {
	if in.running.Load() {
		return in.plane.settings()
	}
	current, _ := in.plane.gatherSettings()
	return current
}

// deliver loses nothing while there is no leader either, since a new one looks at every repository.
func (in *instance) deliver(ctx context.Context, event webhook.Event) error {
	if in.running.Load() {
		in.hub.Pushed(event.URLs...)
		in.services.PullRequestsChanged(event.Names...)
		return nil
	}
	relay := applycorev1.ConfigMap(relayName, in.options.Namespace).WithData(map[string]string{"event": string(encode(event)), "at": time.Now().Format(time.RFC3339Nano)})
	return in.client.Apply(ctx, relay, client.ForceOwnership)
}

func (in *instance) relayed(ctx context.Context, relay *corev1.ConfigMap) {
	var event webhook.Event
	if relay != nil && relay.Name == relayName && json.Unmarshal([]byte(relay.Data["event"]), &event) == nil {
		_ = in.deliver(ctx, event) // The leader's never fails.
	}
}
