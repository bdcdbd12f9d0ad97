package scm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	questionTimeout = 10 * time.Minute
	firstRetry      = time.Second
	lastRetry       = 3 * time.Minute
	// idleCheck is how often an answer that is never asked again is looked at, to forget it if nobody wants it.
	idleCheck = time.Hour
)

// Options configures a Cache.
type Options struct {
	Objects Objects
	// StrictTokens lets a token come only from a Secret of the type scm-creds.
	StrictTokens bool
	// Notify must have everyone who depends on an answer ask again soon, because one that nobody asks for is forgotten.
	// It must not block. Without it, Ask waits for the first answer, and none is renewed.
	Notify func()
}

// Cache keeps answers current in the background, so that a slow service holds no worker. It is safe for concurrent use.
type Cache struct {
	ctx     context.Context
	options Options

	mu       sync.Mutex
	entries  map[fmt.Stringer]*entry
	sessions map[Account]*session
}

// versions is shared by all entries, so that one which is forgotten and asked again never repeats a version.
var versions atomic.Uint64

// entry is one question and its newest answer. The Cache's mutex guards it.
type entry struct {
	question fmt.Stringer
	ask      func(context.Context) (any, error)

	value   any
	err     error
	version uint64
	// askedAt is when the round that gave the answer began.
	askedAt time.Time
	// failures counts the rounds in a row that failed.
	failures int

	// wanted says that someone has asked since the last round.
	wanted bool
	// period is the shortest that anyone has given since the last round.
	period time.Duration
	timer  *time.Timer

	running bool
	// rerun says that another round must follow the one that is running.
	rerun bool
	// answered is closed when the first round ends.
	answered chan struct{}
}

// nextDelay is the time until the entry is looked at again: its period, or a backoff after a failure.
func (e *entry) nextDelay() time.Duration {
	if limit, limited := errors.AsType[rateLimitError](e.err); limited {
		return max(time.Until(limit.until), firstRetry)
	}
	delay := cmp.Or(e.period, idleCheck)
	if e.failures == 0 {
		return delay
	}
	backoff := firstRetry << min(e.failures-1, 10)
	return min(delay, lastRetry, backoff)
}

// NewCache makes a Cache that works until the context ends.
func NewCache(ctx context.Context, options Options) *Cache {
	return &Cache{ctx: ctx, options: options, entries: map[fmt.Stringer]*entry{}, sessions: map[Account]*session{}}
}

// Ask gives the newest answer, and a version that changes with it. The first is
// source.ErrPending. It is renewed once a period, unless that is zero.
func Ask[T any, Q Question[T]](c *Cache, question Q, period time.Duration) (answer T, version uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[question]
	if e == nil {
		e = &entry{
			question: question,
			ask:      func(ctx context.Context) (any, error) { return question.ask(ctx, c) },
			err:      source.ErrPending,
			answered: make(chan struct{}),
		}
		c.entries[question] = e
		c.start(e)
	}
	if c.options.Notify == nil {
		c.mu.Unlock()
		<-e.answered
		c.mu.Lock()
	}

	e.wanted = true
	if period > 0 && (e.period == 0 || period < e.period) {
		e.period = period
		c.schedule(e)
	}
	answer, _ = e.value.(T)
	return answer, e.version, e.err
}

// Refresh reports whether the questions have been answered since a moment. If not, they are asked again, and Notify follows.
func (c *Cache) Refresh(since time.Time, questions ...fmt.Stringer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := true
	for _, question := range questions {
		e := c.entries[question]
		if e == nil || !e.askedAt.Before(since) {
			continue
		}
		fresh = false
		if !e.running {
			c.start(e)
		}
	}
	return fresh
}

// PullRequestsChanged renews the pull requests of a repository, which is known by any of its names: owner/name, or GitLab's ID.
func (c *Cache) PullRequestsChanged(names ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for question, e := range c.entries {
		switch q := question.(type) {
		case Plugin:
			// Nothing says which repositories a plugin reads.
			c.start(e)
		case PullRequests:
			if slices.ContainsFunc(names, q.In.hasName) {
				c.start(e)
			}
		}
	}
}

func (c *Cache) session(account Account) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[account] == nil {
		c.sessions[account] = newSession()
	}
	return c.sessions[account]
}

// start begins a round for an entry, or has one follow the round that is running.
func (c *Cache) start(e *entry) {
	if e.running {
		e.rerun = true
		return
	}
	e.running = true
	e.rerun = false
	go func() {
		began := time.Now()
		value, err := c.attempt(e)
		c.finish(e, began, value, err)
		if c.options.Notify != nil {
			c.options.Notify()
		}
	}()
}

func (c *Cache) attempt(e *entry) (value any, err error) {
	ctx, cancel := context.WithTimeout(c.ctx, questionTimeout)
	defer cancel()
	// The libraries panic if a server sends a null where they expect an object.
	defer func() {
		if recover() != nil {
			err = explain(e.question, errMalformed)
		}
	}()

	value, err = e.ask(ctx)
	if err != nil {
		return nil, explain(e.question, err)
	}
	return value, nil
}

func (c *Cache) finish(e *entry, began time.Time, value any, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.askedAt.IsZero() {
		close(e.answered)
	}
	if fmt.Sprint(err) != fmt.Sprint(e.err) || !reflect.DeepEqual(value, e.value) {
		e.value = value
		e.err = err
		e.version = versions.Add(1)
	}
	if err != nil {
		e.failures++
	} else {
		e.failures = 0
	}
	e.askedAt = began
	e.running = false

	// Those who still depend on the answer ask again when they are notified.
	e.wanted = false
	e.period = 0
	c.schedule(e)
	if e.rerun {
		c.start(e)
	}
}

func (c *Cache) schedule(e *entry) {
	if e.running || c.options.Notify == nil {
		return
	}
	if e.timer != nil {
		e.timer.Stop()
	}
	renews := e.period > 0 || e.failures > 0
	e.timer = time.AfterFunc(e.nextDelay(), func() { c.revisit(e, renews) })
}

// revisit forgets an entry that nobody has asked for, and renews one that is due.
func (c *Cache) revisit(e *entry, renews bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.running || c.ctx.Err() != nil || c.entries[e.question] != e {
		return
	}
	switch {
	case !e.wanted:
		delete(c.entries, e.question)
	case renews:
		c.start(e)
	default:
		// The answer is never renewed. Notifying finds out by the next visit whether anyone still wants it.
		e.wanted = false
		c.schedule(e)
		c.options.Notify()
	}
}
