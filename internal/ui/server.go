// Package ui serves the dashboard, to one person on loopback (local.go) or to everyone who signs in (shared.go).
// The page's source is in web/, and its API is listed in routes.
package ui

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Options are common to both ways of serving.
type Options struct {
	Address string
	// Client has the rights of whoever runs the process.
	Client *operate.Client
	// ControlPlane is the namespace in which the controller's Lease is looked for.
	ControlPlane string
	// Inspect says how to render an app.
	Inspect func(*v1alpha1.Application) (inspect.Options, error)
	// Ready is given the address to open.
	Ready func(url string)
	Log   *slog.Logger
}

type server struct {
	Options
	// authenticate returns nil for a request from nobody.
	authenticate func(*http.Request) *viewer
	// trustedHost is where the page is served from, if a proxy may have replaced the Host header.
	trustedHost string

	fleet    *fleet
	watches  inspect.Watches
	projects sharedProjects
	// renders lets the viewers of one app share a render, and renderSlots bounds how many run.
	renders     singleflight.Group
	renderSlots chan struct{}
	// decrypted holds a valuesLookup for each version of an app that someone has looked at.
	decrypted *cache.LRUExpireCache
}

func newServer(ctx context.Context, options Options, selection operate.Selection) *server {
	controller := watchController(ctx, options.Client.Core, options.ControlPlane)
	return &server{
		Options:     options,
		fleet:       watchFleet(ctx, options.Client.Watch(ctx, selection), controller),
		renderSlots: make(chan struct{}, rendersAtOnce),
		decrypted:   cache.NewLRUExpireCache(maxRememberedVersions),
	}
}

// routes has the whole API. Streams are WebSockets, since a browser allows only six plain connections to a host.
func (s *server) routes() *http.ServeMux {
	const app = "/api/apps/{namespace}/{name}"
	mux := http.NewServeMux()
	mux.Handle("GET /", pages())
	mux.Handle("GET /api/", http.NotFoundHandler())
	mux.Handle("GET /api/session", s.answer(describeSession))
	mux.Handle("GET /api/fleet", s.stream(s.streamFleet))

	mux.Handle("GET "+app, s.answer(aboutApp(s.details)))
	mux.Handle("GET "+app+"/diff", s.answer(aboutApp(s.diff)))
	mux.Handle("GET "+app+"/live", s.answer(aboutApp(s.liveManifest)))
	mux.Handle("GET "+app+"/desired", s.answer(aboutApp(s.desiredManifest)))
	mux.Handle("GET "+app+"/objects", s.streamAboutApp(s.objects))
	mux.Handle("GET "+app+"/events", s.streamAboutApp(s.events))
	mux.Handle("GET "+app+"/freeze", s.streamAboutApp(s.currentFreeze))
	mux.Handle("GET "+app+"/logs", s.stream(s.streamLogs))
	mux.Handle("POST "+app+"/action", s.answer(aboutApp(s.act)))

	mux.Handle("POST /api/plan", s.answer(s.showPlan))
	mux.Handle("POST /api/do", s.answer(s.carryOut))
	return mux
}

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	web := &http.Server{
		Handler:           withSafeHeaders(handler),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	err := web.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
