package engine

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// neighbours answers the guards' questions about other apps.
type neighbours struct{ *Pass }

func (n neighbours) Settled(wholeCluster bool) bool {
	n.Delivered()
	return n.Fleet.Settled(n.name(), wholeCluster)
}

func (n neighbours) Heir(key resource.Key) (types.NamespacedName, bool) {
	return n.Fleet.Heir(n.name(), n.Cluster.Server, key)
}

func (n neighbours) BrokenAlongside() (types.NamespacedName, bool) {
	return n.Fleet.BrokenAlongside(n.name())
}

func (n neighbours) Occupant(matches func(resource.Key) bool) (types.NamespacedName, bool) {
	return n.Fleet.Occupant(n.name(), n.Cluster.Server, matches)
}

// judge passes one live object through the guards. Every prune and cascade goes through here.
func (p *Pass) judge(o *live.Object) guard.Verdict {
	subject := guard.Object{
		Key: o.Key, Directives: o.Directives, AppOptions: p.specOptions(), Cascade: p.App.DeletionTimestamp != nil,
		Owned: o.Marker.Owner() == p.instance() && !o.HasOwner, IsApp: p.isSelf(o.Key),
		Forbidden: p.checkLive(o), Defines: *cmp.Or(o.Subject, &resource.Key{}), Fleet: neighbours{p},
	}
	since := p.App.DeletionTimestamp
	if state := p.Running(); state != nil && since == nil {
		subject.AppOptions, since = state.Operation.Sync.SyncOptions, &state.StartedAt
	}
	approvedAt, err := time.Parse(time.RFC3339, p.App.Annotations[v1alpha1.AnnotationDeletionApproved])
	subject.Approved = err == nil && since != nil && !approvedAt.Before(since.Truncate(time.Second))
	subject.Paused = o.Paused && !subject.Cascade
	return subject.Judge()
}

// judgePrunes leaves out the objects that are not this app's to delete.
func (p *Pass) judgePrunes(extraneous []*live.Object) []*item {
	var items, apps []*item
	var doomed []guard.Doomed
	for _, o := range extraneous {
		i := &item{Key: o.Key, live: o, verdict: p.judge(o)}
		if i.verdict.Outcome == guard.Release {
			continue
		}
		if items = append(items, i); isApplication(o.Key) && !o.Terminating && (i.verdict.Outcome == guard.Delete || i.verdict.Outcome == guard.Confirm) {
			apps, doomed = append(apps, i), append(doomed, guard.Doomed{Name: o.Name, UID: o.UID, Descendants: p.descendants(o, map[types.UID]bool{})})
		}
	}
	if len(doomed) == 0 {
		return items
	}
	children, total := 0, 0
	for _, o := range p.owned() {
		if isApplication(o.Key) && !o.Terminating && !p.isSelf(o.Key) {
			children, total = children+1, total+1+p.descendants(o, map[types.UID]bool{})
		}
	}
	if hold := guard.Brake(p.App.Annotations, doomed, total, len(doomed) == children); hold.Outcome != guard.Delete {
		for _, i := range apps {
			i.verdict = hold
		}
	}
	return items
}

func isApplication(key resource.Key) bool { return resource.MakesApps(key.GroupKind()) }

func (p *Pass) descendants(o *live.Object, seen map[types.UID]bool) int {
	if seen[o.UID] = true; o.GroupKind() != resource.Application {
		return o.Children
	}
	count := 0
	for _, below := range p.View.Owned(p.instanceName(o.Namespace, o.Name)) {
		if isApplication(below.Key) && !seen[below.UID] {
			count += 1 + p.descendants(below, seen)
		}
	}
	return count
}

func propagation(options resource.Options) metav1.DeletionPropagation {
	switch options.Value(resource.OptionPropagation) {
	case "background":
		return metav1.DeletePropagationBackground
	case "orphan":
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationForeground
}
