package notify

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Withhold is for an object that another replica takes over. None of its messages is tried again, and they stay in its outbox.
func (n *Notifier) Withhold(uid types.UID) {
	d := n.delivery
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.parcels[uid] {
		p.isWithheld = true
	}
}

// AwaitSends returns once no service is being called for an object, or the context ends.
func (n *Notifier) AwaitSends(ctx context.Context, uid types.UID) {
	const interval = 10 * time.Millisecond
	isQuiet := func(context.Context) (bool, error) { return !n.delivery.isSending(uid), nil }
	_ = wait.PollUntilContextCancel(ctx, interval, true, isQuiet) // A message that is still on its way may then be sent twice.
}

func (d *delivery) isSending(uid types.UID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.parcels[uid] {
		if p.isSending {
			return true
		}
	}
	return false
}
