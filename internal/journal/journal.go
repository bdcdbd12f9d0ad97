// Package journal says what the controller does, in its log and in Events.
//
// All log lines use the same keys: "app" or "parent" for the subject, "object"
// for what was written or deleted, "commit" for the revision, and "cause" for why.
package journal

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// MaxMessageBytes bounds a message in a status, an Event or a log line.
const MaxMessageBytes = 4 << 10

// The reasons of Events. Alerts depend on them.
const (
	ReasonOperationCompleted  = "OperationCompleted"
	ReasonSyncRetried         = "SyncRetried"
	ReasonApplicationsChanged = "ApplicationsChanged"
	ReasonDeleted             = "Deleted"
	ReasonDeletionApproved    = "DeletionApproved"
	ReasonObjectsLeft         = "ObjectsLeft"
	ReasonRestored            = "Restored"
	ReasonPromoted            = "Promoted"
	ReasonDegraded            = "Degraded"
	ReasonSuspicious          = "Suspicious"
	ReasonNamespaceNotServed  = "NamespaceNotServed"
)

// Journal speaks about one Application, set, source or namespace.
type Journal struct {
	log     *slog.Logger
	events  *Events
	subject corev1.ObjectReference
	// fields are the keys and values that every line has.
	fields []any
	redact func(string) string
}

// New makes a Journal whose log lines name the subject under a key, such as "app".
func New(log *slog.Logger, events *Events, key string, subject corev1.ObjectReference) Journal {
	return Journal{
		log:     log,
		events:  events,
		subject: subject,
		fields:  []any{key, subject.Namespace + "/" + subject.Name},
		redact:  settings.DisplayURL,
	}
}

// With adds a key to every log line.
func (j Journal) With(key, value string) Journal {
	j.fields = slices.Concat(j.fields, []any{key, value})
	return j
}

// Redacting passes every cause and message through a function that masks secret values.
func (j Journal) Redacting(redact func(string) string) Journal {
	j.redact = redact
	return j
}

// Clean makes a text fit to be shown: masked, bounded and valid UTF-8.
func (j Journal) Clean(text string) string { return Shorten(j.redact(text)) }

// Shorten bounds a text, and makes it valid UTF-8. It leaves its own result as it is.
func Shorten(text string) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(text, "?")
	if len(text) <= MaxMessageBytes {
		return text
	}
	// The cut may fall inside a character, which is then dropped.
	return strings.ToValidUTF8(text[:MaxMessageBytes-len(ellipsis)], "") + ellipsis
}

// Debug logs a step that changes nothing.
func (j Journal) Debug(what, cause string, fields ...any) {
	j.write(slog.LevelDebug, what, cause, fields)
}

// Info logs something that the controller did.
func (j Journal) Info(what, cause string, fields ...any) {
	j.write(slog.LevelInfo, what, cause, fields)
}

// Warn logs something that failed, or that the controller held or refused.
func (j Journal) Warn(what, cause string, fields ...any) {
	j.write(slog.LevelWarn, what, cause, fields)
}

func (j Journal) write(level slog.Level, what, cause string, fields []any) {
	ctx := context.Background()
	if !j.log.Enabled(ctx, level) {
		return
	}
	all := slices.Concat(j.fields, fields)
	if cause != "" {
		all = append(all, "cause", j.Clean(cause))
	}
	j.log.Log(ctx, level, what, all...)
}

// Event records an Event of the type Normal.
func (j Journal) Event(reason, message string) {
	j.events.add(j.subject, corev1.EventTypeNormal, reason, j.Clean(message))
}

// WarningEvent records an Event of the type Warning.
func (j Journal) WarningEvent(reason, message string) {
	j.events.add(j.subject, corev1.EventTypeWarning, reason, j.Clean(message))
}

// HoldChanged tells of a mass deletion that was approved, or that lapsed. Either hold may be nil.
func (j Journal) HoldChanged(before, after *guard.HeldDeletion) {
	wasApproved := before != nil && before.Approved
	switch {
	case after != nil && after.Approved && !wasApproved:
		j.Info("Deletion approved", after.Cause, "digest", after.Digest, "count", after.Count)
		j.Event(ReasonDeletionApproved, fmt.Sprintf("The deletion of %d Applications was approved with the digest %s", after.Count, after.Digest))
	case before != nil && after == nil && !wasApproved:
		j.Info("Hold lifted", "the list no longer needs approval", "digest", before.Digest)
	}
}
