package engine

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// kindOrder puts first what others depend on. Kinds that it lacks come last.
var kindOrder = strings.Fields(`Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget
	ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition
	ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment
	HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService`)

var phaseOrder = []v1alpha1.SyncPhase{v1alpha1.PhasePreSync, v1alpha1.PhaseSync, v1alpha1.PhasePostSync, v1alpha1.PhaseSyncFail}

func kindRank(kind string) int {
	if rank := slices.Index(kindOrder, kind); rank >= 0 {
		return rank
	}
	return len(kindOrder)
}

// Plan is what an operation does, in order.
type Plan struct {
	// PruneWaves are the distinct waves of the objects to prune. Pass them to the next plan of
	// the same try, because pruning would otherwise shift the waves that are left.
	PruneWaves []int

	comparison *Comparison
	// steps run one after another. onFailure holds the SyncFail hooks.
	steps, onFailure []step
}

// step is the tasks of one phase and wave.
type step struct {
	tasks []*task
	// awaited is true if the sync goes on only once these objects are healthy, finished or gone.
	awaited bool
}

type action uint8

const (
	// actionApply writes an object.
	actionApply action = iota
	// actionNone writes nothing, but later waves still wait for the object's health.
	actionNone
	actionHook
	// actionPrune takes an object to the deletion gate, which may yet spare it.
	actionPrune
	// actionSkipPrune only reports an extra object, in a sync that does not prune.
	actionSkipPrune
)

// task is one object's part in a sync.
type task struct {
	*item
	// key is the item's. For a hook with a generateName it has the name that the hook gets in this sync.
	key    resource.Key
	action action
	phase  v1alpha1.SyncPhase
	wave   int
	// afterMove is true of a prune that was put after the applies because objects may have moved.
	afterMove bool
}

// compareMoment orders tasks by phase and wave.
func (t *task) compareMoment(other *task) int {
	return cmp.Or(
		cmp.Compare(slices.Index(phaseOrder, t.phase), slices.Index(phaseOrder, other.phase)),
		cmp.Compare(t.wave, other.wave),
	)
}

// rank puts a wave's prunes before its applies, and in the reverse order of kinds.
func (t *task) rank() int {
	if t.state == extra {
		return -1 - kindRank(t.key.Kind)
	}
	return kindRank(t.key.Kind)
}

// NewPlan orders the work of an operation. earlierPruneWaves is nil for the first plan of a try.
func NewPlan(comparison *Comparison, operation *v1alpha1.OperationState, earlierPruneWaves []int) *Plan {
	sync := operation.Operation.Sync
	plan := &Plan{comparison: comparison, PruneWaves: pruneWaves(comparison, earlierPruneWaves)}

	tasks := applyTasks(comparison, operation)
	if runsHooks(sync) {
		tasks = append(tasks, hookTasks(comparison, operation)...)
	}
	hoistContainers(tasks)
	tasks = append(tasks, plan.pruneTasks(sync, lastSyncWave(tasks))...)

	slices.SortStableFunc(tasks, func(a, b *task) int {
		return cmp.Or(
			a.compareMoment(b),
			cmp.Compare(a.rank(), b.rank()),
			cmp.Compare(a.key.Kind, b.key.Kind),
			cmp.Compare(a.key.Name, b.key.Name),
		)
	})
	firstOnFailure := slices.IndexFunc(tasks, func(t *task) bool { return t.phase == v1alpha1.PhaseSyncFail })
	if firstOnFailure < 0 {
		firstOnFailure = len(tasks)
	}
	plan.steps = groupIntoSteps(tasks[:firstOnFailure])
	plan.onFailure = groupIntoSteps(tasks[firstOnFailure:])
	return plan
}

// maxSimpleWrites keeps a sync that takes long from being unseen while it runs.
const maxSimpleWrites = 50

// IsSimple reports whether the plan only applies a few objects at once, so that running it twice does no harm.
func (p *Plan) IsSimple(operation *v1alpha1.OperationState) bool {
	if len(p.steps) > 1 || len(p.onFailure) > 0 {
		return false
	}
	options := resource.Options(operation.Operation.Sync.SyncOptions)
	writes := 0
	for _, t := range p.tasks() {
		switch {
		case t.action == actionHook || t.action == actionPrune:
			return false
		case t.action != actionApply:
		case t.mayBeRecreated(options) || resource.MakesApps(t.GroupKind()):
			return false
		default:
			writes++
		}
	}
	return writes <= maxSimpleWrites
}

// mayBeRecreated is true if writing the object may take a deletion. A binding does when its role changes.
func (i *item) mayBeRecreated(options resource.Options) bool {
	return i.hasOption(options, resource.Replace) || i.hasOption(options, resource.Force) || (i.Live != nil && resource.IsBinding(i.GroupKind()))
}

// writes lists the ordinary objects that a whole sync would apply. Some of those are the same as git.
func (c *Comparison) writes(options resource.Options) []*item {
	return slices.DeleteFunc(slices.Clone(c.items), func(i *item) bool { return i.state == extra || actionFor(i, options) != actionApply })
}

// tasks lists every task in order.
func (p *Plan) tasks() []*task {
	var all []*task
	for _, s := range slices.Concat(p.steps, p.onFailure) {
		all = append(all, s.tasks...)
	}
	return all
}

func selects(sync *v1alpha1.SyncOperation, key resource.Key) bool {
	if len(sync.Resources) == 0 {
		return true
	}
	return slices.ContainsFunc(sync.Resources, func(selected v1alpha1.SyncOperationResource) bool {
		namespaceFits := selected.Namespace == "" || key.Namespace == "" || selected.Namespace == key.Namespace
		return selected.Name == key.Name && selected.Kind == key.Kind && selected.Group == key.Group && namespaceFits
	})
}

func applyTasks(comparison *Comparison, operation *v1alpha1.OperationState) []*task {
	sync := operation.Operation.Sync
	started := newResults(operation.SyncResult)
	options := resource.Options(sync.SyncOptions)
	var tasks []*task
	for _, i := range comparison.items {
		if i.state == extra || !selects(sync, i.Key) {
			continue
		}
		t := &task{item: i, key: i.Key, action: actionFor(i, options), phase: v1alpha1.PhaseSync, wave: i.Desired.Wave}
		if t.action == actionNone && options.Has(resource.ApplyOutOfSyncOnly) && started.of(t) == nil {
			continue
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func actionFor(i *item, options resource.Options) action {
	switch {
	case i.belongsToAnother() || i.isPaused():
		return actionNone
	case i.state != same || i.Standing.Undecided:
		return actionApply
	case options.Has(resource.ApplyOutOfSyncOnly):
		return actionNone
	case i.hasOption(options, resource.Replace):
		return actionApply
	case i.masked && !options.Has(resource.RespectIgnoreDifferences):
		// As in Argo CD, an ignored field is no reason to sync, but a sync overwrites it.
		return actionApply
	}
	return actionNone
}

func runsHooks(sync *v1alpha1.SyncOperation) bool {
	applyOnly := sync.SyncStrategy != nil && sync.SyncStrategy.Apply != nil
	return len(sync.Resources) == 0 && !applyOnly
}

func hookTasks(comparison *Comparison, operation *v1alpha1.OperationState) []*task {
	revision := operation.SyncResult.Revision + strings.Join(operation.SyncResult.Revisions, "")
	var tasks []*task
	for _, hook := range comparison.hooks {
		for _, phase := range phaseOrder {
			if !hook.Desired.RunsIn(phase) {
				continue
			}
			key := hookKey(hook.Desired, phase, revision, operation.StartedAt.Unix())
			tasks = append(tasks, &task{item: hook, key: key, action: actionHook, phase: phase, wave: hook.Desired.Wave})
		}
	}
	return tasks
}

// hoistContainers moves each Namespace and CRD up to the first object that needs it.
func hoistContainers(tasks []*task) {
	for _, container := range tasks {
		definition := container.Desired.Definition
		isNamespace := container.GroupKind() == resource.Namespace
		if container.action == actionHook || (definition == nil && !isNamespace) {
			continue
		}
		for _, t := range tasks {
			needsIt := (isNamespace && t.Namespace == container.Name) || (definition != nil && t.GroupKind() == definition.Kind)
			if needsIt && t.compareMoment(container) < 0 {
				container.phase = t.phase
				container.wave = t.wave
			}
		}
	}
}

func lastSyncWave(tasks []*task) int {
	last := 0
	for _, t := range tasks {
		if t.phase == v1alpha1.PhaseSync {
			last = max(last, t.wave)
		}
	}
	return last
}

func pruneWaves(comparison *Comparison, earlier []int) []int {
	waves := slices.Clone(earlier)
	for _, i := range comparison.items {
		if i.state == extra {
			waves = append(waves, i.Live.Directives.Wave)
		}
	}
	slices.Sort(waves)
	return slices.Compact(waves)
}

// pruneTasks mirrors the waves of the extra objects: what was made last is deleted first.
func (p *Plan) pruneTasks(sync *v1alpha1.SyncOperation, lastApplyWave int) []*task {
	if len(p.PruneWaves) == 0 {
		return nil
	}
	// What is pruned may have moved to a new child, which must exist before it can take anything over.
	moved := p.comparison.hasMoved() || len(p.comparison.UnwrittenChildren()) > 0
	afterAllWaves := max(lastApplyWave, slices.Max(p.PruneWaves)) + 1

	var tasks []*task
	for _, i := range p.comparison.items {
		if i.state != extra || !selects(sync, i.Key) {
			continue
		}
		prune := &task{item: i, key: i.Key, action: actionPrune, phase: v1alpha1.PhaseSync}
		if !sync.Prune {
			prune.action = actionSkipPrune
		}
		mirrored := len(p.PruneWaves) - 1 - slices.Index(p.PruneWaves, i.Live.Directives.Wave)
		switch {
		case resource.Options(sync.SyncOptions).Has(resource.PruneLast) || i.Live.Directives.Options.Has(resource.PruneLast):
			prune.wave = afterAllWaves + len(p.PruneWaves)
		case moved:
			prune.wave = afterAllWaves + mirrored
			prune.afterMove = true
		default:
			prune.wave = p.PruneWaves[mirrored]
		}
		tasks = append(tasks, prune)
	}
	return tasks
}

// hasMoved reports whether objects have left one namespace for another. Then the
// old ones must outlive every apply, because the new place may refuse them.
func (c *Comparison) hasMoved() bool {
	namespaces := sets.New[string]()
	names := sets.New[resource.Key]()
	for _, i := range c.items {
		if i.state != extra {
			namespaces.Insert(i.Namespace)
			names.Insert(resource.NewKey(i.GroupKind(), "", i.Name))
		}
	}
	return slices.ContainsFunc(c.items, func(i *item) bool {
		if i.state != extra || i.Namespace == "" {
			return false
		}
		return !namespaces.Has(i.Namespace) || names.Has(resource.NewKey(i.GroupKind(), "", i.Name))
	})
}

// groupIntoSteps takes tasks that are in order.
func groupIntoSteps(tasks []*task) []step {
	var steps []step
	for len(tasks) > 0 {
		size := slices.IndexFunc(tasks, func(t *task) bool { return t.compareMoment(tasks[0]) != 0 })
		if size < 0 {
			size = len(tasks)
		}
		steps = append(steps, step{tasks: tasks[:size], awaited: isAwaited(tasks[:size], tasks[size:])})
		tasks = tasks[size:]
	}
	return steps
}

// isAwaited is false for the last step, unless it has hooks. The prunes after a move
// do not wait for health either: the new pods may need a port or a volume that the old ones hold.
func isAwaited(tasks, later []*task) bool {
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.action == actionHook }) {
		return true
	}
	if tasks[0].afterMove {
		return len(later) > 0
	}
	return slices.ContainsFunc(later, func(t *task) bool { return !t.afterMove })
}
