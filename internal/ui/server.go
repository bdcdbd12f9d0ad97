// Package ui serves the dashboard. It acts with one person's credentials, so it
// answers only on loopback, and only to the browser that has its token.
package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed static
var static embed.FS

// Options configures the dashboard.
type Options struct {
	Address   string
	Client    *operate.Client
	Selection operate.Selection
	Diff      func(context.Context, *v1alpha1.Application) ([]change.Item, error)
	// Ready is given the address to open, which holds the token.
	Ready func(url string)
}

type server struct {
	Options
	token     string
	hierarchy *operate.Hierarchy
}

// Serve runs until the context ends.
func Serve(ctx context.Context, options Options) error {
	if !isLoopback(options.Address) {
		return fmt.Errorf("--address is %q, and the dashboard acts as you, so it listens only on loopback: "+
			"use one like 127.0.0.1:8484", options.Address)
	}
	hierarchy, err := options.Client.Hierarchy(ctx, options.Selection)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return err
	}
	s := &server{Options: options, token: rand.Text(), hierarchy: hierarchy}
	group, ctx := errgroup.WithContext(ctx)
	web := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	group.Go(func() error { return options.Client.Track(ctx, options.Selection, hierarchy) })
	group.Go(func() error {
		err := web.Serve(listener)
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return err
	})
	// A fragment is sent to no server, and so lands in no log.
	options.Ready(fmt.Sprintf("http://%s/#token=%s", listener.Addr(), s.token))
	return group.Wait()
}

func isLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

func (s *server) routes() http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/fleet", s.stream)
	api.Handle("GET /api/apps/{namespace}/{name}", jsonHandler(s.details))
	api.Handle("GET /api/apps/{namespace}/{name}/diff", jsonHandler(s.diff))
	api.Handle("GET /api/holds/{kind}/{namespace}/{name}", jsonHandler(s.hold))
	api.Handle("POST /api/actions", jsonHandler(s.act))

	pages, _ := fs.Sub(static, "static") // The folder is embedded.
	all := http.NewServeMux()
	all.Handle("/", http.FileServerFS(pages))
	all.Handle("/api/", s.requireToken(api))
	return requireLoopback(http.NewCrossOriginProtection().Handler(all))
}

func (s *server) requireToken(next http.Handler) http.Handler {
	want := []byte("Bearer " + s.token)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := []byte(r.Header.Get("Authorization"))
		if subtle.ConstantTimeCompare(given, want) != 1 {
			http.Error(w, "Open the address that flotilla ui printed, with its token.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// requireLoopback checks the Host header, because another site can point a name of its own at loopback.
func requireLoopback(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isLoopback(r.Host) {
			http.Error(w, "The dashboard answers only to a loopback address.", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
