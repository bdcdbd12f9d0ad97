package ui

import (
	"bytes"
	"context"
	"net/http"
	"time"
)

const (
	// pollInterval is how often a page's goroutine looks for a newer snapshot, which costs one load of a pointer.
	pollInterval = updateInterval / 4
	// maxMessageBytes keeps a page's first rows from waiting for its last, and the server from holding a copy for each page.
	maxMessageBytes = 30 << 10
)

// fleetUpdate ends each batch of messages. Those before it are {"put": [nodes]}.
type fleetUpdate struct {
	// Gone has the IDs of the nodes that were deleted, or that the person may no longer see.
	Gone []string `json:"gone,omitempty"`
	// Complete says that the page now has all that it may see.
	Complete bool   `json:"complete"`
	Outage   string `json:"outage,omitempty"`
	// OutageSince is the server's, so that a page which is loaded later says the same.
	OutageSince time.Time `json:"outageSince,omitzero"`
}

// view is what one page has been sent.
type view struct {
	*snapshot
	sees  sight
	epoch uint64
}

// streamFleet sends every node that the person may see, and then what changes.
func (s *server) streamFleet(r *http.Request, v *viewer, out socket) error {
	ctx := r.Context()
	if v.isSignedIn() {
		v.reviewer.ForgetIfOld()
	}
	sent := view{snapshot: &snapshot{}}
	for {
		current := s.fleet.current.Load()
		if !current.loading && (current != sent.snapshot || v.accessEpoch() != sent.epoch) {
			next, err := v.viewOf(ctx, current)
			if err != nil {
				return err
			}
			if err := sendChanges(out, sent, next); err != nil {
				return err
			}
			sent = next
		}
		if !pause(ctx, pollInterval) {
			return nil
		}
	}
}

func (v *viewer) viewOf(ctx context.Context, current *snapshot) (view, error) {
	epoch := v.accessEpoch()
	sees, err := v.sightOf(ctx, current)
	return view{snapshot: current, sees: sees, epoch: epoch}, err
}

// hidesParentOf is true if even the name of what made a row is none of the person's business.
func (v view) hidesParentOf(r *row) bool { return r.Parent != "" && !v.sees(v.byID[r.Parent]) }

// sendChanges sends nothing if all that changed is out of the person's sight.
func sendChanges(out socket, before, after view) error {
	puts := putWriter{out: out}
	update := fleetUpdate{Complete: true, Outage: after.outage.cause, OutageSince: after.outage.since}
	rightsChanged := before.epoch != after.epoch

	// Both lists are in one order, so a single walk pairs their rows.
	unmatched := before.rows
	dropUntil := func(limit *row) {
		for len(unmatched) > 0 && unmatched[0] != limit && (limit == nil || isBefore(unmatched[0], limit)) {
			if before.sees(unmatched[0]) {
				update.Gone = append(update.Gone, unmatched[0].ID)
			}
			unmatched = unmatched[1:]
		}
	}
	for _, r := range after.rows {
		dropUntil(r)
		var shown *row
		if len(unmatched) > 0 && (unmatched[0] == r || unmatched[0].ID == r.ID) {
			if before.sees(unmatched[0]) {
				shown = unmatched[0]
			}
			unmatched = unmatched[1:]
		}
		switch {
		case !after.sees(r):
			if shown != nil {
				update.Gone = append(update.Gone, r.ID)
			}
		case shown != r || (rightsChanged && before.hidesParentOf(r) != after.hidesParentOf(r)):
			puts.add(r, after.hidesParentOf(r))
		}
	}
	dropUntil(nil)

	if err := puts.flush(); err != nil {
		return err
	}
	isFirst := before.sees == nil
	if !isFirst && puts.count == 0 && len(update.Gone) == 0 && before.outage == after.outage {
		return nil
	}
	return out.send(update)
}

func isBefore(a, b *row) bool { return a.Name < b.Name || (a.Name == b.Name && a.ID < b.ID) }

// putWriter packs rows into messages. It keeps its first error for flush.
type putWriter struct {
	out     socket
	message bytes.Buffer
	count   int
	err     error
}

func (p *putWriter) add(r *row, withoutParent bool) {
	encoded := r.encoded
	if withoutParent {
		node := r.Node
		node.Parent = ""
		encoded = encodeNode(node)
	}
	if p.message.Len() == 0 {
		p.message.WriteString(`{"put":[`)
	} else {
		p.message.WriteByte(',')
	}
	p.message.Write(encoded)
	p.count++
	if p.message.Len() > maxMessageBytes {
		p.err = p.flush()
	}
}

func (p *putWriter) flush() error {
	defer p.message.Reset()
	if p.err != nil || p.message.Len() == 0 {
		return p.err
	}
	p.message.WriteString("]}")
	return p.out.sendEncoded(p.message.Bytes())
}
