package scm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flotilla-cd/flotilla/internal/settings"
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
	// Notify must have everyone who depends on an answer ask again, soon: one that nobody asks for is forgotten. It must not block.
	// Without it, Ask waits for the first answer, and none is renewed.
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

type entry struct {
	question fmt.Stringer
	ask      func(context.Context) (any, error)

	value   any
	err     error
	version uint64
	// askedAt is when the round that gave the answer began.
	askedAt  time.Time
	failures int

	// wanted says that someone has asked since the last round, and period is the shortest that any of them gave.
	wanted         bool
	period         time.Duration
	next           *time.Timer
	running, again bool
	answered       chan struct{}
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
		e = &entry{question: question, err: source.ErrPending, answered: make(chan struct{})}
		e.ask = func(ctx context.Context) (any, error) { return question.ask(ctx, c) }
		c.entries[question] = e
		c.start(e)
	}
	if c.options.Notify == nil {
		c.mu.Unlock()
		<-e.answered
		c.mu.Lock()
	}
	if e.wanted = true; period > 0 && (e.period == 0 || period < e.period) {
		e.period = period
		c.schedule(e)
	}
	answer, _ = e.value.(T)
	return answer, e.version, e.err
}

// Refresh reports whether the questions have been answered since a moment. If not, they are asked again, and Notify follows.
func (c *Cache) Refresh(since time.Time, questions ...fmt.Stringer) (fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh = true
	for _, question := range questions {
		if e := c.entries[question]; e != nil && e.askedAt.Before(since) {
			if fresh = false; !e.running {
				c.start(e)
			}
		}
	}
	return fresh
}

// PullRequestsChanged renews the pull requests of a repository, which is known by any of its names: owner/name, or GitLab's ID.
func (c *Cache) PullRequestsChanged(names ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for question, e := range c.entries {
		q, isAbout := question.(PullRequests)
		isNamed := func(name string) bool {
			return strings.EqualFold(name, strings.TrimPrefix(q.In.Owner+"/"+q.In.Name, "/"))
		}
		if _, isPlugin := question.(Plugin); isPlugin || (isAbout && slices.ContainsFunc(names, isNamed)) {
			c.start(e)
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

func (c *Cache) start(e *entry) {
	if e.again = e.running; e.running {
		return
	}
	e.running = true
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
	// The libraries trust their servers to send no nulls.
	defer func() {
		if recover() != nil {
			err = errors.New("its reply is malformed")
		}
		if err != nil {
			value, err = nil, explain(e.question, err)
		}
	}()
	return e.ask(ctx)
}

func (c *Cache) finish(e *entry, began time.Time, value any, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.askedAt.IsZero() {
		close(e.answered)
	}
	if fmt.Sprint(err) != fmt.Sprint(e.err) || !reflect.DeepEqual(value, e.value) {
		e.value, e.err, e.version = value, err, versions.Add(1)
	}
	if e.failures++; err == nil {
		e.failures = 0
	}
	e.askedAt, e.running, e.wanted, e.period = began, false, false, 0
	if c.schedule(e); e.again {
		c.start(e)
	}
}

func (c *Cache) schedule(e *entry) {
	if e.running || c.options.Notify == nil {
		return
	}
	renews, delay := e.period > 0 || e.failures > 0, cmp.Or(e.period, idleCheck)
	if limit, limited := errors.AsType[rateLimitError](e.err); limited {
		delay = max(time.Until(limit.until), firstRetry)
	} else if e.failures > 0 {
		delay = min(delay, lastRetry, firstRetry<<min(e.failures-1, 10))
	}
	if e.next != nil {
		e.next.Stop()
	}
	e.next = time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case e.running || c.ctx.Err() != nil || c.entries[e.question] != e:
		case !e.wanted:
			delete(c.entries, e.question)
		case renews:
			c.start(e)
		default:
			e.wanted = false
			c.schedule(e)
			c.options.Notify()
		}
	})
}

// localPort changes with each attempt, and so would change the status each time.
var localPort = regexp.MustCompile(`\S+:\d+->`)

type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }

func explain(question fmt.Stringer, err error) error {
	cause := err
	if wrapped, isWrapped := errors.AsType[*url.Error](err); isWrapped {
		cause = wrapped.Err
	}
	return explained{settings.DisplayURL(fmt.Sprintf("cannot read %s: %.1000s", question, localPort.ReplaceAllString(cause.Error(), ""))), err}
}
