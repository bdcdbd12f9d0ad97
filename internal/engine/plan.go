package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// kindOrder puts what others depend on first. Kinds that it lacks come last.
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

type action uint8

const (
	// actionPrune deletes, once the guards allow it, and actionSpare reports why it is not deleted.
	actionPrune action = iota
	actionSpare
	actionApply
	actionHook
	// actionNone writes nothing, but later waves wait for the object's health.
	actionNone
)

// task is one object's part in a sync.
type task struct {
	*item
	// key is the item's, with the name that a hook gets in this sync.
	key    resource.Key
	action action
	phase  v1alpha1.SyncPhase
	wave   int
}

func (t *task) moment(other *task) int {
	return cmp.Or(cmp.Compare(slices.Index(phaseOrder, t.phase), slices.Index(phaseOrder, other.phase)), cmp.Compare(t.wave, other.wave))
}

// step is the tasks of one phase and wave.
type step []*task

// planner decides what an operation does, and in which order. It does no I/O.
type planner struct {
	sync *v1alpha1.SyncOperation
	// revision and startedAt name the hooks that have only a generateName.
	revision  string
	startedAt int64
	// pruneWaves are the distinct waves of the objects to prune, in order.
	pruneWaves []int
}

func pruneWaves(c *Comparison, known []int) []int {
	waves := slices.Clone(known)
	for _, i := range c.items {
		if i.desired == nil {
			waves = append(waves, i.live.Directives.Wave)
		}
	}
	slices.Sort(waves)
	return slices.Compact(waves)
}

func (p planner) plan(c *Comparison) []step {
	var tasks, prunes []*task
	for _, i := range c.items {
		switch t := (&task{item: i, key: i.Key, phase: v1alpha1.PhaseSync}); {
		case !p.selects(i.Key):
		case i.desired == nil:
			prunes = append(prunes, t)
		default:
			t.action, t.wave = p.actionFor(i), i.desired.Wave
			if t.action != actionNone || !resource.Options(p.sync.SyncOptions).Has(resource.ApplyOutOfSyncOnly) {
				tasks = append(tasks, t)
			}
		}
	}
	if len(p.sync.Resources) == 0 && (p.sync.SyncStrategy == nil || p.sync.SyncStrategy.Apply == nil) {
		tasks = append(tasks, p.hookTasks(c.hooks)...)
	}
	hoist(tasks)
	tasks = p.addPrunes(tasks, prunes)
	slices.SortStableFunc(tasks, func(a, b *task) int {
		return cmp.Or(a.moment(b), cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.key.Kind, b.key.Kind), cmp.Compare(a.key.Name, b.key.Name))
	})
	var steps []step
	for i, t := range tasks {
		if i == 0 || t.moment(tasks[i-1]) != 0 {
			steps = append(steps, nil)
		}
		steps[len(steps)-1] = append(steps[len(steps)-1], t)
	}
	return steps
}

// rank puts a wave's prunes before its applies, and in the reverse order of kinds.
func (t *task) rank() int {
	if t.desired == nil {
		return -1 - kindRank(t.key.Kind)
	}
	return kindRank(t.key.Kind)
}

func (p planner) selects(key resource.Key) bool {
	return len(p.sync.Resources) == 0 || slices.ContainsFunc(p.sync.Resources, func(r v1alpha1.SyncOperationResource) bool {
		return r.Group == key.Group && r.Kind == key.Kind && r.Name == key.Name && (r.Namespace == "" || key.Namespace == "" || r.Namespace == key.Namespace)
	})
}

func (p planner) actionFor(i *item) action {
	options := resource.Options(p.sync.SyncOptions)
	switch {
	case (i.standing.Shared() && !i.standing.Undecided) || i.isPaused():
		return actionNone
	case !i.inSync || i.standing.Undecided:
		return actionApply
	case options.Has(resource.ApplyOutOfSyncOnly):
		return actionNone
	case hasOption(i, options, resource.Replace), i.masked && !options.Has(resource.RespectIgnoreDifferences):
		return actionApply
	}
	return actionNone
}

func (p planner) hookTasks(hooks []*item) []*task {
	var tasks []*task
	for _, i := range hooks {
		for _, phase := range phaseOrder {
			if i.desired.RunsIn(phase) {
				tasks = append(tasks, &task{item: i, key: p.hookKey(i, phase), action: actionHook, phase: phase, wave: i.desired.Wave})
			}
		}
	}
	return tasks
}

// hookKey is the same after a restart, so that no hook is made twice.
func (p planner) hookKey(hook *item, phase v1alpha1.SyncPhase) resource.Key {
	key := hook.Key
	if key.Name == "" {
		revision := strings.Trim(strings.NewReplacer(":", "-", "+", "-", ".", "-").Replace(strings.ToLower(fmt.Sprintf("%.7s", p.revision))), "-")
		key.Name = fmt.Sprintf("%s%s-%s-%d", hook.desired.GenerateName, cmp.Or(revision, "local"), strings.ToLower(string(phase)), p.startedAt)
	}
	return key
}

// hoist moves each Namespace and CRD up to the first object that needs it.
func hoist(tasks []*task) {
	for _, container := range tasks {
		definition := container.desired.Definition
		if container.action == actionHook || (definition == nil && container.GroupKind() != resource.Namespace) {
			continue
		}
		for _, t := range tasks {
			needs := (definition == nil && t.Namespace == container.Name) || (definition != nil && t.GroupKind() == definition.Kind)
			if needs && t.moment(container) < 0 {
				container.phase, container.wave = t.phase, t.wave
			}
		}
	}
}

// addPrunes mirrors their waves: what was made last is deleted first.
func (p planner) addPrunes(tasks, prunes []*task) []*task {
	last := 0
	for _, t := range tasks {
		if t.phase == v1alpha1.PhaseSync {
			last = max(last, t.wave)
		}
	}
	for _, t := range prunes {
		position := slices.Index(p.pruneWaves, t.live.Directives.Wave)
		t.wave, last = p.pruneWaves[len(p.pruneWaves)-1-position], max(last, p.pruneWaves[len(p.pruneWaves)-1])
		if outcome := t.verdict.Outcome; !p.sync.Prune || (outcome != guard.Delete && outcome != guard.Wait && outcome != guard.Confirm) {
			t.action = actionSpare
		}
	}
	for _, t := range prunes {
		if resource.Options(p.sync.SyncOptions).Has(resource.PruneLast) || t.live.Directives.Options.Has(resource.PruneLast) {
			t.wave = last + 1
		}
	}
	return append(tasks, prunes...)
}
