package controllers

import (
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/flotilla-cd/flotilla/internal/webhook"
)

func (in *installation) addWebhookServer(mgr manager.Manager) error {
	if in.options.WebhookAddress == "" {
		return nil
	}
	handler := &webhook.Handler{Settings: in.plane.Settings, Deliver: in.deliver, Log: logr.FromSlogHandler(in.options.Log.Handler())}
	mux := http.NewServeMux()
	mux.HandleFunc(webhook.Path, func(w http.ResponseWriter, r *http.Request) {
		if !in.isReady() {
			http.Error(w, "this replica is still starting", http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	})
	server := &http.Server{Addr: in.options.WebhookAddress, Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute}
	return mgr.Add(&manager.Server{Name: "webhook", Server: server, ShutdownTimeout: new(time.Second)})
}

// deliver passes the event on to the other replicas. One that misses it lists every repository.
func (in *installation) deliver(event webhook.Event) {
	in.receive(event)
	in.fleet.PassOn(event)
}

func (in *installation) receive(event webhook.Event) {
	in.hub.Pushed(event.URLs...)
	in.services.PullRequestsChanged(event.Names...)
}
