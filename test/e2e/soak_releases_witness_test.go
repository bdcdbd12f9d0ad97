package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// freezeMarker is a ConfigMap whose writes say where, among all other writes, a freeze begins and ends.
const freezeMarker = "freeze"

type inEnvironment struct{ environment, name string }

// releaseWitness follows every write in the three environments, in order, and notes those that must never happen.
type releaseWitness struct {
	w *world

	mu       sync.Mutex
	values   map[inEnvironment]string
	isFrozen bool
	// ran holds the versions that each environment has run, and approved those for which someone has asked.
	ran      sets.Set[inEnvironment]
	approved sets.Set[string]
	// dropped holds objects, and rolledBack holds apps.
	dropped, rolledBack sets.Set[inEnvironment]
	writesInFollowers   int
	wrong               []string
}

func startReleaseWitness(w *world) *releaseWitness {
	v := &releaseWitness{
		w:          w,
		values:     map[inEnvironment]string{},
		ran:        sets.New[inEnvironment](),
		approved:   sets.New[string](),
		dropped:    sets.New[inEnvironment](),
		rolledBack: sets.New[inEnvironment](),
	}
	watchConfigMaps(w, v.judge)
	return v
}

func (v *releaseWitness) judge(object *corev1.ConfigMap, isDeleted bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	value := object.Data["value"]
	if object.Namespace == v.w.namespace && object.Name == freezeMarker {
		v.isFrozen = value == "true"
	}
	environment := strings.TrimPrefix(object.Namespace, v.w.namespace+"-")
	step := slices.Index(releaseEnvironments, environment)
	if step < 0 {
		return
	}
	name := inEnvironment{environment, object.Name}
	fault := func(what string) { v.wrong = append(v.wrong, fmt.Sprintf("%v, at %s, %s", name, value, what)) }
	// A hand-over changes only an object's marker.
	if !isDeleted && v.values[name] == value {
		return
	}
	if v.isFrozen {
		fault("was written under a freeze")
	}

	if isDeleted {
		delete(v.values, name)
		owner, _, _ := strings.Cut(object.Annotations[v1alpha1.AnnotationTrackingID], "-"+environment+":")
		if !v.dropped.Has(name) && !v.rolledBack.Has(inEnvironment{environment, owner}) {
			fault("was deleted although every commit since its first declares it")
		}
		return
	}
	v.values[name] = value
	v.ran.Insert(inEnvironment{environment, value})
	if step == 0 {
		return
	}
	v.writesInFollowers++
	if strings.HasPrefix(value, "bad") || !v.ran.Has(inEnvironment{releaseEnvironments[step-1], value}) {
		fault("runs a version that was not proven")
	}
	if environment == "prod" && !v.approved.Has(value) {
		fault("runs a version that nobody promoted")
	}
}

// markFreeze returns once the watch has shown every earlier write.
func (v *releaseWitness) markFreeze(isFrozen bool) {
	v.w.apply(configMap(freezeMarker, fmt.Sprint(isFrozen)))
	v.w.await(func() error {
		v.mu.Lock()
		defer v.mu.Unlock()
		return expect(v.isFrozen, isFrozen)
	})
}

func (v *releaseWitness) approve(versions []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.approved.Insert(versions...)
}

func (v *releaseWitness) mayGo(name string, environments ...string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, environment := range environments {
		v.dropped.Insert(inEnvironment{environment, name})
	}
}

func (v *releaseWitness) mayRollBack(app, environment string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.rolledBack.Insert(inEnvironment{environment, app})
}

func (v *releaseWitness) endRollbacks() {
	v.mu.Lock()
	defer v.mu.Unlock()
	clear(v.rolledBack)
}

func (v *releaseWitness) allHave(want map[string]string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, environment := range releaseEnvironments {
		got := map[string]string{}
		for name, value := range v.values {
			if name.environment == environment {
				got[name.name] = value
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("%s has\n%v\nand git\n%v", environment, got, want)
		}
	}
	return nil
}

func (v *releaseWitness) faults() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.wrong)
}

func (v *releaseWitness) followerWrites() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.writesInFollowers
}
