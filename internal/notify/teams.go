package notify

import (
	"context"
	"sync"
	"time"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// teamInterval is how often a team's configuration is read. The controller may not watch teams' Secrets.
const teamInterval = time.Minute

// teams holds the configuration of each team's namespace that has had an object reconciled.
type teams struct {
	ctx     context.Context
	options Options

	mu sync.Mutex
	// byNamespace has nil for a team with no configuration, and for one that is yet to be read.
	byNamespace map[string]*Config
}

func newTeams(ctx context.Context, options Options) *teams {
	return &teams{ctx: ctx, options: options, byNamespace: map[string]*Config{}}
}

// config does not wait. The namespace's objects are reconciled again once its configuration has been read.
func (t *teams) config(namespace string) *Config {
	if t.options.ReadTeam == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	config, isFollowed := t.byNamespace[namespace]
	if !isFollowed {
		t.byNamespace[namespace] = nil
		go t.follow(namespace)
	}
	return config
}

// follow ends when the namespace can no longer be read, as when it is no longer served. The next question starts it again.
func (t *teams) follow(namespace string) {
	var last settings.Notifications
	for {
		given, err := t.options.ReadTeam(t.ctx, namespace)
		if err != nil && t.ctx.Err() == nil {
			t.options.Log.Warn("Cannot read a team's notification settings", "team", namespace, "cause", err.Error())
		}
		if err == nil && !given.Equal(last) {
			last = given
			t.set(namespace, given)
		}

		select {
		case <-t.ctx.Done():
			return
		case <-time.After(teamInterval):
		}
		if err != nil && last.IsEmpty() {
			t.mu.Lock()
			delete(t.byNamespace, namespace)
			t.mu.Unlock()
			t.options.TeamChanged(namespace)
			return
		}
	}
}

func (t *teams) set(namespace string, given settings.Notifications) {
	var config *Config
	if !given.IsEmpty() {
		config = Parse(given, namespace)
		logProblems(t.options.Log, config)
	}
	t.mu.Lock()
	t.byNamespace[namespace] = config
	t.mu.Unlock()
	t.options.TeamChanged(namespace)
}
