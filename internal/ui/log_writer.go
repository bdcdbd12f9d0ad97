package ui

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

const (
	// maxLineBytes is where a line is cut for the page.
	maxLineBytes = 16 << 10
	// lineDelay gives a watch the time to report a changed Secret, before a line that repeats it is sent.
	lineDelay = 2 * updateInterval
	// maxQueuedLines and maxQueuedBytes bound what one open log holds in memory. Beyond them, its pods' streams wait.
	maxQueuedLines = 4096
	maxQueuedBytes = 1 << 20
)

type logLine struct {
	// From is pod/container.
	From string `json:"from"`
	Text string `json:"text"`

	readAt time.Time
}

type logWarning struct {
	// Pod is set if a line from that pod puts an end to the warning.
	Pod     string `json:"pod,omitempty"`
	Warning string `json:"warning"`
}

// logWriter masks the lines of one open log, and sends them.
type logWriter struct {
	out    socket
	queued chan logLine
	room   *semaphore.Weighted

	// changes hears of all that may give the app new values to mask.
	changes *inspect.Listener

	mu sync.Mutex
	// mask only ever grows, since a pod may repeat a value long after it was rotated.
	mask *diff.Redactor
	// maskedUntil is a time up to which the mask has all of the app's values.
	maskedUntil time.Time
}

func newLogWriter(out socket, changes *inspect.Listener) *logWriter {
	return &logWriter{out: out, queued: make(chan logLine, maxQueuedLines), room: semaphore.NewWeighted(maxQueuedBytes), changes: changes}
}

func (w *logWriter) widenMask(values *diff.Redactor, readAfter time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mask = w.mask.With(values)
	w.maskedUntil = readAfter
}

func (w *logWriter) masked(text string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mask.Text(text)
}

// canMask is false while a change that came before the line has yet to be read.
func (w *logWriter) canMask(line logLine) bool {
	changedAt := w.changes.ChangedAt()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.maskedUntil.After(line.readAt) || w.maskedUntil.After(changedAt)
}

func (w *logWriter) send(container, line string) error {
	line = w.masked(line)
	if len(line) > maxLineBytes {
		line = strings.ToValidUTF8(line[:maxLineBytes], "") + "…"
	}
	return w.out.send(logLine{From: container, Text: line})
}

// queue has a line sent once the mask is sure to cover it.
func (w *logWriter) queue(ctx context.Context, container, line string) error {
	if err := w.room.Acquire(ctx, weightOf(line)); err != nil {
		return err
	}
	w.queued <- logLine{From: container, Text: line, readAt: time.Now()}
	return nil
}

// weightOf is never so small that the channel could fill before the room does.
func weightOf(line string) int64 {
	return int64(min(max(len(line), maxQueuedBytes/maxQueuedLines), maxQueuedBytes))
}

// sendQueued runs until it fails, or the context ends.
func (w *logWriter) sendQueued(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case line := <-w.queued:
			if !w.awaitMask(ctx, line) {
				return ctx.Err()
			}
			if err := w.send(line.From, line.Text); err != nil {
				return err
			}
			w.room.Release(weightOf(line.Text))
		}
	}
}

// awaitMask is false once the context has ended.
func (w *logWriter) awaitMask(ctx context.Context, line logLine) bool {
	wait := time.Until(line.readAt.Add(lineDelay))
	for pause(ctx, wait) {
		if w.canMask(line) {
			return true
		}
		wait = pollInterval
	}
	return false
}

func (w *logWriter) warn(pod string, problem error) {
	_ = w.out.send(logWarning{Pod: pod, Warning: w.masked(problem.Error())}) // An error means that the browser has gone.
}
