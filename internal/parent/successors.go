package parent

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/fleet"
)

// trackSuccessors remembers the children that may be taking over from the surplus, as when a folder is renamed.
func (p *pass) trackSuccessors(surplus []*v1alpha1.Application) {
	record := p.record
	isFirstReconcile := record.successors == nil
	if isFirstReconcile || len(surplus) == 0 {
		record.successors = sets.New[types.NamespacedName]()
	}
	if len(surplus) == 0 {
		return
	}
	record.successors.Insert(p.created...)

	// A copy can arrive at any time, and its creation time tells only the order of the restore.
	surplusHasCopy := slices.ContainsFunc(surplus, isCopy)
	if !isFirstReconcile && !surplusHasCopy {
		return
	}
	for _, app := range p.wanted.Applications {
		name := children.NameOf(app)
		child := p.existing[name]
		if child == nil || hasEverRendered(child) {
			continue
		}
		if surplusHasCopy || isAsNewAsAny(child, surplus) {
			record.successors.Insert(name)
		}
	}
}

// isCopy is true of a child that was restored from a backup, or made again because it had lost its owner.
func isCopy(child *v1alpha1.Application) bool {
	if fleet.HasRestoredStatus(child) {
		return true
	}
	// The history still shows it once the status has been written again.
	history := child.Status.History
	return len(history) > 0 && history[0].DeployedAt.Before(&child.CreationTimestamp)
}

func hasEverRendered(child *v1alpha1.Application) bool {
	return len(child.Status.Resources) > 0 || child.Status.Sync.Status == v1alpha1.SyncStatusSynced
}

func isAsNewAsAny(child *v1alpha1.Application, surplus []*v1alpha1.Application) bool {
	return slices.ContainsFunc(surplus, func(other *v1alpha1.Application) bool {
		return !child.CreationTimestamp.Before(&other.CreationTimestamp)
	})
}
