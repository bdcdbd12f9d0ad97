package resource

import (
	"slices"
	"strconv"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	helmHook         = "helm.sh/hook"
	helmHookWeight   = "helm.sh/hook-weight"
	helmDeletePolicy = "helm.sh/hook-delete-policy"
	helmKeepPolicy   = "helm.sh/resource-policy"
)

// DeletePolicy is the set of moments at which a hook is deleted.
type DeletePolicy uint8

// The moments.
const (
	BeforeHookCreation DeletePolicy = 1 << iota
	HookSucceeded
	HookFailed
)

// Has reports whether the policy includes a moment.
func (p DeletePolicy) Has(moment DeletePolicy) bool { return p&moment != 0 }

var (
	deletePolicies = map[string]DeletePolicy{
		"BeforeHookCreation": BeforeHookCreation, "HookSucceeded": HookSucceeded, "HookFailed": HookFailed,
		"before-hook-creation": BeforeHookCreation, "hook-succeeded": HookSucceeded, "hook-failed": HookFailed,
	}
	syncPhases   = []v1alpha1.SyncPhase{v1alpha1.PhasePreSync, v1alpha1.PhaseSync, v1alpha1.PhasePostSync, v1alpha1.PhaseSyncFail}
	deletePhases = []v1alpha1.SyncPhase{v1alpha1.PhasePreDelete, v1alpha1.PhasePostDelete}
	helmPhases   = map[string]v1alpha1.SyncPhase{
		"pre-install": v1alpha1.PhasePreSync, "pre-upgrade": v1alpha1.PhasePreSync,
		"post-install": v1alpha1.PhasePostSync, "post-upgrade": v1alpha1.PhasePostSync,
		"pre-delete": v1alpha1.PhasePreDelete, "post-delete": v1alpha1.PhasePostDelete,
	}
)

// Directives are the annotations of an object that steer its sync.
type Directives struct {
	Options Options
	// Phases are those in which a hook runs. One with none is never applied.
	Phases       []v1alpha1.SyncPhase
	Wave         int
	Hook         bool
	DeletePolicy DeletePolicy
	// Skip leaves the object to someone else: it is neither applied nor pruned.
	Skip bool
	// Keep spares the object when it leaves its chart, and when its Application is deleted.
	Keep             bool
	IgnoreExtraneous bool
	IgnoreHealth     bool
}

// ReadDirectives reads an object's annotations.
func ReadDirectives(annotations map[string]string) Directives {
	d := Directives{
		Options:          split(annotations[v1alpha1.AnnotationSyncOptions]),
		Wave:             readWave(annotations),
		Keep:             annotations[helmKeepPolicy] == "keep",
		IgnoreExtraneous: slices.Contains(split(annotations[v1alpha1.AnnotationCompareOptions]), "IgnoreExtraneous"),
		IgnoreHealth:     annotations[v1alpha1.AnnotationIgnoreHealthCheck] == "true",
	}
	d.readHook(annotations)
	return d
}

// RunsIn reports whether the object is a hook of the phase.
func (d *Directives) RunsIn(phase v1alpha1.SyncPhase) bool { return slices.Contains(d.Phases, phase) }

func (d *Directives) readHook(annotations map[string]string) {
	own := split(annotations[v1alpha1.AnnotationHook])
	helm := split(annotations[helmHook])
	if slices.Equal(own, []string{"Skip"}) {
		d.Skip = true
		return
	}
	// Helm no longer renders what has this hook, and never deleted it. To prune such a CRD would delete all of its objects.
	isCRDInstall := slices.Equal(helm, []string{"crd-install"})
	d.Keep = d.Keep || isCRDInstall
	isHelmHook := len(helm) > 0 && !isCRDInstall
	d.Hook = len(own) > 0 || isHelmHook
	if !d.Hook {
		return
	}
	add := func(phase v1alpha1.SyncPhase) {
		if (slices.Contains(syncPhases, phase) || slices.Contains(deletePhases, phase)) && !d.RunsIn(phase) {
			d.Phases = append(d.Phases, phase)
		}
	}
	for _, name := range own {
		add(v1alpha1.SyncPhase(name))
	}
	if !slices.ContainsFunc(syncPhases, d.RunsIn) {
		for _, name := range helm {
			add(helmPhases[name])
		}
	}
	for _, name := range split(annotations[v1alpha1.AnnotationHookDeletePolicy] + "," + annotations[helmDeletePolicy]) {
		d.DeletePolicy |= deletePolicies[name]
	}
	if d.DeletePolicy == 0 {
		d.DeletePolicy = BeforeHookCreation
	}
}

func readWave(annotations map[string]string) int {
	for _, key := range []string{v1alpha1.AnnotationSyncWave, helmHookWeight} {
		if text := strings.TrimSpace(annotations[key]); text != "" {
			if wave, err := strconv.ParseInt(text, 10, 32); err == nil {
				return int(wave)
			}
		}
	}
	return 0
}

func split(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// IsZero reports whether no annotation steers the object.
func (d *Directives) IsZero() bool {
	return len(d.Options) == 0 && d.Wave == 0 && !d.Hook && !d.Skip && !d.Keep && !d.IgnoreExtraneous && !d.IgnoreHealth
}
