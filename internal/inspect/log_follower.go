package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// A log that breaks off while its container runs is opened again after a delay, which doubles between these two.
const (
	firstReopenDelay = 2 * time.Second
	maxReopenDelay   = 30 * time.Second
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

// LogFollower follows the logs of pods that come, go and restart. It reads each run of a container once, unless that breaks off.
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
	// heardAt is when the last line of that run came, and reopenDelay the last wait after it broke off.
	heardAt     time.Time
	reopenDelay time.Duration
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
	log.isRead = false
	log.isOpen = true
	log.reopenDelay = 0
	go f.read(ctx, log, log.pod, f.options)
}

// reopenIfBroken is called a while after a log has ended, by when a container that has exited no longer shows as running.
func (f *LogFollower) reopenIfBroken(ctx context.Context, log *podLog, ended containerRun) {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := statusOf(&log.pod, containerOf(&log.pod, f.options.Container))
	isFollowed := ctx.Err() == nil && f.logs[log.pod.UID] == log
	if !isFollowed || log.isOpen || log.run != ended || status.State.Running == nil {
		return
	}
	options := f.options
	if log.isRead {
		options.SinceSeconds = int64(time.Since(log.heardAt)/time.Second) + 1
	}
	log.isOpen = true
	pod := log.pod
	go func() {
		f.sink.Problem(pod.Name, fmt.Errorf("the log of pod %s/%s broke off, and is opened again: lines may be missing or repeated", pod.Namespace, pod.Name))
		f.read(ctx, log, pod, options)
	}()
}

func (f *LogFollower) read(ctx context.Context, log *podLog, pod corev1.Pod, options LogOptions) {
	opened := time.Now()
	var heardAt time.Time
	err := f.cluster.readLog(ctx, &pod, options, func(container, line string) error {
		heardAt = time.Now()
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
	if !heardAt.IsZero() {
		log.isRead = true
		log.heardAt = heardAt
	}
	log.isRefused = apierrors.IsForbidden(err)
	if f.isAllRefused() {
		f.sink.Refused(err)
		return
	}
	// The container may have restarted while its last run was still being read.
	f.openIfDue(ctx, log)
	if log.isOpen || log.isRefused {
		return
	}

	if time.Since(opened) > maxReopenDelay {
		log.reopenDelay = 0
	}
	log.reopenDelay = min(max(2*log.reopenDelay, firstReopenDelay), maxReopenDelay)
	ended := log.run
	time.AfterFunc(log.reopenDelay, func() { f.reopenIfBroken(ctx, log, ended) })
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
	status := statusOf(pod, container)
	hasStarted := status.State.Running != nil || status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
	return containerRun{restarts: status.RestartCount, hasStarted: hasStarted}
}

// statusOf is empty for a container that has none yet.
func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range containerStatuses(pod) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
