package leader

import (
	"context"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Fence is a lock for leader election that keeps a Term. That has not begun on a replica which has never led.
type Fence struct {
	resourcelock.Interface
	Term
}

// NewFence wraps a lock.
func NewFence(lock resourcelock.Interface) *Fence { return &Fence{Interface: lock} }

// Create implements resourcelock.Interface.
func (f *Fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(record, func() error { return f.Interface.Create(ctx, record) })
}

// Update implements resourcelock.Interface.
func (f *Fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(record, func() error { return f.Interface.Update(ctx, record) })
}

func (f *Fence) renew(record resourcelock.LeaderElectionRecord, write func() error) error {
	if err := f.Renew(write); err != nil {
		return err
	}
	isGivenUp := record.HolderIdentity != f.Identity()
	if isGivenUp {
		f.End()
	}
	return nil
}
