package replicas

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/flotilla-cd/flotilla/internal/live"
)

// roster is what the watch has shown of the Leases. It is safe for concurrent use.
type roster struct {
	mu     sync.Mutex
	leases map[string]sighting
	table  table
}

// sighting is dated by this process's clock, so that the replicas' clocks need not agree.
type sighting struct {
	lease *coordinationv1.Lease
	at    time.Time
	// hasRenewed is true if the Lease was written after the watch began.
	hasRenewed bool
}

func newRoster() *roster { return &roster{leases: map[string]sighting{}} }

func holderOf(lease *coordinationv1.Lease) string {
	if lease == nil {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// durationOf lets a holder of another release have a longer Lease.
func durationOf(lease *coordinationv1.Lease) time.Duration {
	return max(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second, memberLeaseDuration)
}

func isHeldByMember(lease *coordinationv1.Lease) bool {
	return strings.HasPrefix(lease.Name, memberPrefix) && holderOf(lease) != ""
}

// note takes nil for a Lease that is gone. It reports whether the state has changed.
func (r *roster) note(name string, lease *coordinationv1.Lease) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.leases[name].lease
	switch {
	case lease == nil:
		delete(r.leases, name)
	case before == nil || before.UID != lease.UID || live.Newer(lease.ResourceVersion, before.ResourceVersion):
		r.leases[name] = sighting{lease: lease, at: time.Now(), hasRenewed: before != nil}
	}
	if name == tableLease {
		r.table = readTable(r.leases[name].lease)
		return true
	}
	return holderOf(before) != holderOf(lease)
}

func (r *roster) allHaveRenewed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, seen := range r.leases {
		if isHeldByMember(seen.lease) && !seen.hasRenewed {
			return false
		}
	}
	return true
}

// runningHolder is empty unless the holder of a cluster has been seen to renew its Lease.
func (r *roster) runningHolder(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	holder := r.table[key]
	for _, seen := range r.leases {
		if seen.hasRenewed && isHeldByMember(seen.lease) && holderOf(seen.lease) == holder {
			return holder
		}
	}
	return ""
}

// expired lists the members' Leases that have run out, and says when the next one may.
func (r *roster) expired() (leases []*coordinationv1.Lease, next time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next = memberLeaseDuration
	for _, seen := range r.leases {
		left := durationOf(seen.lease) - time.Since(seen.at)
		switch {
		case !isHeldByMember(seen.lease):
		case left <= 0:
			leases = append(leases, seen.lease)
		default:
			next = min(next, left)
		}
	}
	return leases, next
}

// overdue lists, in order, the members whose last renewal is over two intervals older than the observer's. They have most likely died.
// In an outage of the control plane nobody renews, and so nobody is overdue.
func (r *roster) overdue(observer string) (members []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	renewedAt := map[string]time.Time{}
	for _, seen := range r.leases {
		if isHeldByMember(seen.lease) {
			renewedAt[holderOf(seen.lease)] = seen.at
		}
	}
	for member, at := range renewedAt {
		if renewedAt[observer].Sub(at) > 2*renewInterval {
			members = append(members, member)
		}
	}
	slices.Sort(members)
	return members
}

// state is what the Leases say at one moment.
type state struct {
	// members is sorted.
	members []string
	leader  string
	table   table
	// tableLease is nil before the first cluster is served.
	tableLease *coordinationv1.Lease
}

func (r *roster) state() state {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := state{table: r.table}
	for _, seen := range r.leases {
		current.add(seen.lease)
	}
	return current
}

func stateOf(list *coordinationv1.LeaseList) state {
	var current state
	for i := range list.Items {
		current.add(&list.Items[i])
	}
	current.table = readTable(current.tableLease)
	return current
}

func (s *state) add(lease *coordinationv1.Lease) {
	switch {
	case lease.Name == LeaderLease:
		s.leader = holderOf(lease)
	case lease.Name == tableLease:
		s.tableLease = lease
	case isHeldByMember(lease):
		s.members = append(s.members, holderOf(lease))
		slices.Sort(s.members)
	}
}

// table gives the replica that serves each cluster, by the cluster's key.
type table map[string]string

// keyOf keeps the table small, and an address, which may hold a password, out of it.
func keyOf(cluster string) string {
	const keyBytes = 9
	sum := sha256.Sum256([]byte(cluster))
	return base64.RawURLEncoding.EncodeToString(sum[:keyBytes])
}

// readTable takes a Lease that may be nil. One that someone has garbled serves nothing, and is then written anew.
func readTable(lease *coordinationv1.Lease) table {
	read := table{}
	var keysByMember map[string][]string
	if lease == nil || json.Unmarshal([]byte(lease.Annotations[annotationClusters]), &keysByMember) != nil {
		return read
	}
	for member, keys := range keysByMember {
		for _, key := range keys {
			read[key] = max(read[key], member)
		}
	}
	return read
}

func (t table) encode() string {
	keysByMember := map[string][]string{}
	for key, member := range t {
		keysByMember[member] = append(keysByMember[member], key)
	}
	for _, keys := range keysByMember {
		slices.Sort(keys)
	}
	encoded, _ := json.Marshal(keysByMember) // Strings always encode.
	return string(encoded)
}
