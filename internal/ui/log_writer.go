package ui

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/flotilla-cd/flotilla/internal/diff"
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

	// mu is held while the app is read again, which makes the lines wait for the new mask.
	mu sync.Mutex
	// mask only ever grows, since a pod may repeat a value long after it was rotated.
	mask *diff.Redactor
	// maskErr is set once the mask may lack a value. No line is sent from then on.
	maskErr error
}

func newLogWriter(out socket) *logWriter {
	return &logWriter{out: out, queued: make(chan logLine, maxQueuedLines), room: semaphore.NewWeighted(maxQueuedBytes)}
}

func (w *logWriter) widenMask(read func() (*diff.Redactor, error)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	values, err := read()
	w.mask = w.mask.With(values)
	w.maskErr = err
	return err
}

func (w *logWriter) masked(text string) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mask.Text(text), w.maskErr
}

func (w *logWriter) send(container, line string) error {
	line, err := w.masked(line)
	if err != nil {
		return err
	}
	if len(line) > maxLineBytes {
		line = strings.ToValidUTF8(line[:maxLineBytes], "") + "…"
	}
	return w.out.send(logLine{From: container, Text: line})
}

// queue is send after lineDelay.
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
			if !pause(ctx, time.Until(line.readAt.Add(lineDelay))) {
				return ctx.Err()
			}
			if err := w.send(line.From, line.Text); err != nil {
				return err
			}
			w.room.Release(weightOf(line.Text))
		}
	}
}

func (w *logWriter) warn(pod string, problem error) {
	text, err := w.masked(problem.Error())
	if err == nil {
		_ = w.out.send(logWarning{Pod: pod, Warning: text}) // An error means that the browser has gone.
	}
}
