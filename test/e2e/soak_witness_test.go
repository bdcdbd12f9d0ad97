package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// witness follows every write to the soak's ConfigMaps, in order, and notes those that must never happen.
type witness struct {
	w *world

	mu      sync.Mutex
	present sets.Set[types.NamespacedName]
	dropped sets.Set[string]
	// hookRuns holds the object that each run of each hook has made.
	hookRuns map[string]types.UID
	// movingTo is the new destination while the apps move there.
	movingTo string
	deleted  int
	wrong    []string
}

func startWitness(w *world, namespaces ...string) *witness {
	seen := &witness{w: w, present: sets.New[types.NamespacedName](), dropped: sets.New[string](), hookRuns: map[string]types.UID{}}
	watchConfigMaps(w, func(object *corev1.ConfigMap, isDeleted bool) {
		switch {
		case !slices.Contains(namespaces, object.Namespace):
		case strings.HasPrefix(object.Name, hookPrefix):
			seen.judgeHook(object)
		default:
			seen.judge(object, isDeleted)
		}
	})
	return seen
}

// watchConfigMaps uses one watch of the whole cluster, which gives one order for all namespaces.
func watchConfigMaps(w *world, visit func(object *corev1.ConfigMap, isDeleted bool)) {
	configMaps := must(kubernetes.NewForConfig(w.cluster.Config)).CoreV1().ConfigMaps(metav1.NamespaceAll)
	watchEveryWrite(w, configMaps, func(event watch.Event) {
		object, isConfigMap := event.Object.(*corev1.ConfigMap)
		if isConfigMap {
			visit(object, event.Type == watch.Deleted || object.DeletionTimestamp != nil)
		}
	})
}

func (v *witness) judge(object *corev1.ConfigMap, isDeleted bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	name := client.ObjectKeyFromObject(object)
	if !isDeleted {
		v.present.Insert(name)
		if object.Data["value"] == gatedValue {
			v.wrong = append(v.wrong, fmt.Sprintf("%s was deployed although its PreSync hook fails", name))
		}
		return
	}

	v.present.Delete(name)
	hasMoved := v.present.Has(types.NamespacedName{Namespace: v.movingTo, Name: name.Name})
	if v.dropped.Has(name.Name) || hasMoved {
		v.deleted++
	} else {
		v.wrong = append(v.wrong, fmt.Sprintf("%s was deleted although every commit since its first declares it", name))
	}
}

func (v *witness) judgeHook(hook *corev1.ConfigMap) {
	v.mu.Lock()
	defer v.mu.Unlock()
	run := hook.Namespace + "/" + hook.Name + " for " + hook.Annotations[v1alpha1.AnnotationHookRun]
	if earlier, hasRun := v.hookRuns[run]; hasRun && earlier != hook.UID {
		v.wrong = append(v.wrong, "the hook "+run+" has run twice")
	}
	v.hookRuns[run] = hook.UID
}

func (v *witness) note(fault string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.wrong = append(v.wrong, fault)
}

func (v *witness) hooksRun() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.hookRuns)
}

func (v *witness) mayGo(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dropped.Insert(name)
}

// expectMoveTo lets an object go once it has a namesake in the new destination.
func (v *witness) expectMoveTo(namespace string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.movingTo = namespace
}

// endMove waits until the watch has shown the old destination to be empty.
func (v *witness) endMove() {
	v.w.await(func() error {
		v.mu.Lock()
		defer v.mu.Unlock()
		for name := range v.present {
			if name.Namespace != v.movingTo {
				return fmt.Errorf("%s is still there", name)
			}
		}
		v.movingTo = ""
		return nil
	})
}

func (v *witness) faults() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.wrong)
}

func (v *witness) deletions() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.deleted
}
