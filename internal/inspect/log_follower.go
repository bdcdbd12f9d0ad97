package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// LogSink is where a LogFollower's output goes. Its functions may be called at once.
type LogSink struct {
	// Line is given each line, and where it is from as pod/container.
	Line func(container, line string) error
	// Problem hears why the log of one pod cannot be read for now.
	Problem func(pod string, err error)
	// Refused hears that the reader is forbidden the log of every pod.
	Refused func(error)
}

// LogFollower follows the logs of pods that come, go and restart. It reads each run of a container once.
type LogFollower struct {
	cluster *Cluster
	options LogOptions
	sink    LogSink

	mu   sync.Mutex
	logs map[types.UID]*podLog
}

// podLog is the latest attempt to read one pod's log.
type podLog struct {
	// pod is as it was last seen.
	pod corev1.Pod
	// run is the one that the attempt was of.
	run                                containerRun
	isTried, isOpen, isRefused, isRead bool
}

// containerRun changes when a container starts, or starts again.
type containerRun struct {
	restarts   int32
	hasStarted bool
}

// NewLogFollower makes a LogFollower that follows no pod yet.
func (c *Cluster) NewLogFollower(options LogOptions, sink LogSink) *LogFollower {
	options.Follow = true
	return &LogFollower{cluster: c, options: options, sink: sink}
}

// Follow takes the pods as they are now, and opens the logs that are new. They stay open until they or the context end.
func (f *LogFollower) Follow(ctx context.Context, pods []corev1.Pod) error {
	pods = withContainer(pods, f.options.Container)
	f.mu.Lock()
	defer f.mu.Unlock()
	isFirst := f.logs == nil
	switch {
	case isFirst && len(pods) == 0:
		return errNoContainer(f.options.Container)
	case len(pods) > maxFollowedPods:
		return ErrTooManyPods
	case isFirst:
		f.logs = map[types.UID]*podLog{}
	}

	maps.DeleteFunc(f.logs, func(uid types.UID, log *podLog) bool {
		return !log.isOpen && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == uid })
	})
	for _, pod := range pods {
		if f.logs[pod.UID] == nil {
			f.logs[pod.UID] = &podLog{}
		}
		f.logs[pod.UID].pod = pod
		f.openIfDue(ctx, f.logs[pod.UID])
	}
	return nil
}

// Pods lists those whose logs the reader has not been refused.
func (f *LogFollower) Pods() []corev1.Pod {
	f.mu.Lock()
	defer f.mu.Unlock()
	var pods []corev1.Pod
	for _, log := range f.logs {
		if !log.isRefused {
			pods = append(pods, log.pod)
		}
	}
	return pods
}

// openIfDue needs the lock.
func (f *LogFollower) openIfDue(ctx context.Context, log *podLog) {
	run := runOf(&log.pod, containerOf(&log.pod, f.options.Container))
	isNewRun := run.restarts > log.run.restarts || (!log.isRead && run != log.run)
	if log.isOpen || (log.isTried && !isNewRun) {
		return
	}
	log.run = run
	log.isTried = true
	log.isOpen = true
	go f.read(ctx, log, log.pod)
}

func (f *LogFollower) read(ctx context.Context, log *podLog, pod corev1.Pod) {
	isRead := false
	err := f.cluster.readLog(ctx, &pod, f.options, func(container, line string) error {
		isRead = true
		return f.sink.Line(container, line)
	})
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		err = fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err)
		f.sink.Problem(pod.Name, err)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	log.isOpen = false
	log.isRead = isRead
	log.isRefused = apierrors.IsForbidden(err)
	if f.isAllRefused() {
		f.sink.Refused(err)
		return
	}
	// The container may have restarted while its last run was still being read.
	f.openIfDue(ctx, log)
}

func (f *LogFollower) isAllRefused() bool {
	for _, log := range f.logs {
		if !log.isRefused {
			return false
		}
	}
	return true
}

func runOf(pod *corev1.Pod, container string) containerRun {
	for _, status := range containerStatuses(pod) {
		if status.Name == container {
			hasStarted := status.State.Running != nil || status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
			return containerRun{restarts: status.RestartCount, hasStarted: hasStarted}
		}
	}
	return containerRun{}
}
