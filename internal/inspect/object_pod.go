package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// pod is nil for any other kind.
func (o *Object) pod() *corev1.Pod {
	if o.live == nil || o.Key().GroupKind() != podKind.GroupKind() {
		return nil
	}
	pod := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.live.Object, pod); err != nil {
		return nil
	}
	return pod
}

// describePod puts the default container first.
func (o *Object) describePod(pod *corev1.Pod) {
	first := containerOf(pod, "")
	o.Containers = []string{first}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if container.Name != first {
			o.Containers = append(o.Containers, container.Name)
		}
	}

	state := string(pod.Status.Phase)
	var restarts int32
	for _, container := range containerStatuses(pod) {
		restarts += container.RestartCount
		if waiting := container.State.Waiting; waiting != nil {
			state = cmp.Or(waiting.Reason, state)
		}
	}

	name, reason := findFailure(pod)
	o.Failing = name
	isInit := slices.ContainsFunc(pod.Status.InitContainerStatuses, func(container corev1.ContainerStatus) bool { return container.Name == name })
	switch {
	case isInit:
		state = "Init:" + reason
		// The health check is Argo CD's, which takes such a pod for one that is still starting.
		o.Health = v1alpha1.HealthDegraded
		o.liveMessage = "init container " + name + ": " + reason
	case name != "":
		state = reason
	}

	o.Summary = state
	if restarts > 0 {
		o.Summary += fmt.Sprintf(", restarts: %d", restarts)
	}
}

// containerStatuses has the init containers first, since the others wait for them.
func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// findFailure names the first container that fails, and says how. Both are empty if none does.
func findFailure(pod *corev1.Pod) (name, reason string) {
	// The kubelet kills the sidecars of a pod that has done its work, and all containers of one that is deleted.
	if pod.Status.Phase == corev1.PodSucceeded || pod.DeletionTimestamp != nil {
		return "", ""
	}
	for _, container := range containerStatuses(pod) {
		isKilledSidecar := pod.Status.Phase == corev1.PodFailed && isSidecar(pod, container.Name)
		reason := failureOf(container)
		if reason != "" && !isKilledSidecar {
			return container.Name, reason
		}
	}
	return "", ""
}

func isSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(container corev1.Container) bool {
		return container.Name == name && container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
}

// failureOf is empty for a container that is well, or is starting for the first time.
func failureOf(container corev1.ContainerStatus) string {
	state, lastRun := container.State, container.LastTerminationState.Terminated
	switch {
	case state.Waiting != nil && isFailureReason(state.Waiting.Reason):
		return state.Waiting.Reason
	case state.Terminated != nil && state.Terminated.ExitCode != 0:
		return cmp.Or(state.Terminated.Reason, "Error")
	case state.Running != nil && !container.Ready && lastRun != nil && lastRun.ExitCode != 0:
		return cmp.Or(lastRun.Reason, "Error")
	}
	return ""
}

// isFailureReason tells a reason such as ErrImagePull or CrashLoopBackOff from one such as PodInitializing.
func isFailureReason(reason string) bool {
	return strings.HasPrefix(reason, "Err") || strings.HasSuffix(reason, "Error") || strings.HasSuffix(reason, "BackOff")
}
