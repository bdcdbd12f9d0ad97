package ui

import (
	"context"
	"net"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/internal/access"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/signin"
)

// ServeShared runs until the context ends. Whatever it writes, it writes as the person who asked.
func ServeShared(ctx context.Context, options Options, signIn *signin.Service) error {
	if err := checkCanList(ctx, options.Client, operate.Selection{}); err != nil {
		return err
	}
	changes, err := access.WatchChanges(ctx, options.Client.Config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return err
	}

	address := signIn.Config.URL
	known := &viewers{config: options.Client.Config, changes: changes, bySession: map[*signin.Session]*viewer{}}
	s := newServer(ctx, options, operate.Selection{})
	s.trustedHost = address.Host
	s.authenticate = func(r *http.Request) *viewer { return known.of(signIn.SessionOf(r)) }

	mux := s.routes()
	signIn.Register(mux)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	protection := http.NewCrossOriginProtection()
	if err := protection.AddTrustedOrigin(address.String()); err != nil {
		return err
	}
	options.Ready(address.String())
	return serve(ctx, listener, protection.Handler(mux))
}

// viewers keeps a viewer for as long as its session lasts.
type viewers struct {
	config  *rest.Config
	changes *access.Changes

	mu        sync.Mutex
	bySession map[*signin.Session]*viewer
}

// of returns nil for no session.
func (all *viewers) of(session *signin.Session) *viewer {
	if session == nil {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if known := all.bySession[session]; known != nil {
		return known
	}

	config := rest.CopyConfig(all.config)
	config.Impersonate = session.Person
	client, err := operate.Connect(config)
	if err != nil {
		// The server's own client was made from the same settings.
		return nil
	}
	v := &viewer{
		person:   session.Person,
		client:   client,
		reviewer: access.NewReviewer(client.Core, all.changes),
		changes:  all.changes,
		ended:    session.Ended,
	}
	all.bySession[session] = v
	go func() {
		<-session.Ended
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.bySession, session)
	}()
	return v
}
