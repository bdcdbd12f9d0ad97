package leader

import (
	"context"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// LeaseDuration is that of the leader's Lease.
	LeaseDuration = 12 * time.Second
	// RenewDeadline is how long the leader tries to renew it, before it exits.
	RenewDeadline = LeaseDuration - safetyMargin
)

// Fence is a lock for leader election that keeps a Term. That has not begun on a replica which has never led.
type Fence struct {
	resourcelock.Interface
	*Term
}

// NewFence wraps a lock.
func NewFence(lock resourcelock.Interface) *Fence {
	return &Fence{Interface: lock, Term: NewTerm(LeaseDuration)}
}

// Create implements resourcelock.Interface.
func (f *Fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(record, func() error { return f.Interface.Create(ctx, record) })
}

// Update implements resourcelock.Interface.
func (f *Fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(record, func() error { return f.Interface.Update(ctx, record) })
}

func (f *Fence) renew(record resourcelock.LeaderElectionRecord, write func() error) error {
	if record.HolderIdentity == f.Identity() {
		return f.Renew(write)
	}

	// The Lease is being given up. If it has run out, it may be another replica's by now.
	if err := f.Check(); err != nil {
		return err
	}
	// Writes end first, because the reply may be lost.
	f.End()
	return write()
}
