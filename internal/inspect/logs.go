package inspect

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/parallel"
)

const (
	maxFollowedPods = 50
	// maxLineBytes is where a longer line is broken.
	maxLineBytes = 1 << 20

	annotationDefaultContainer = "kubectl.kubernetes.io/default-container"
)

// ErrTooManyPods says that more pods match than can be followed at once.
var ErrTooManyPods = fmt.Errorf("the pods exceed the limit of %d that can be followed", maxFollowedPods)

// LogOptions say which lines to read. A number that is not positive sets no bound.
type LogOptions struct {
	Container          string
	Follow, Previous   bool
	Tail, SinceSeconds int64
	// OnFailure, if it is set, hears at once of a pod whose log cannot be read, while the others go on.
	OnFailure func(error)
}

// LineWriter is given each line, without its end, and where it is from as pod/container. It is never called twice at once.
type LineWriter func(container, line string) error

// Logs reads one pod after another, or to follow them, all at once. It goes on after a pod has failed.
func (c *Cluster) Logs(ctx context.Context, pods []corev1.Pod, options LogOptions, write LineWriter) error {
	pods = withContainer(pods, options.Container)
	if len(pods) == 0 {
		return errNoContainer(options.Container)
	}
	if options.Follow && len(pods) > maxFollowedPods {
		return ErrTooManyPods
	}

	var writing sync.Mutex
	writeInTurn := func(container, line string) error {
		writing.Lock()
		defer writing.Unlock()
		return write(container, line)
	}
	read := func(pod corev1.Pod) error {
		err := c.readLog(ctx, &pod, options, writeInTurn)
		if err == nil {
			return nil
		}
		err = fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err)
		if options.OnFailure != nil && ctx.Err() == nil {
			options.OnFailure(err)
		}
		return err
	}
	if options.Follow {
		return errors.Join(parallel.Map(len(pods), pods, read)...)
	}
	var errs []error
	for _, pod := range pods {
		errs = append(errs, read(pod))
	}
	return errors.Join(errs...)
}

func withContainer(pods []corev1.Pod, container string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return containerOf(&pod, container) == "" })
}

func errNoContainer(name string) error {
	return fmt.Errorf("none of the pods has a container %q", name)
}

// CheckMayReadLogs objects unless the caller may still read the logs of these pods.
func (c *Cluster) CheckMayReadLogs(ctx context.Context, pods []corev1.Pod) error {
	for _, pod := range pods {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: "get", Resource: "pods", Subresource: "log", Namespace: pod.Namespace, Name: pod.Name,
		}
		review, err := c.core.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if !review.Status.Allowed {
			return fmt.Errorf("you may no longer read the logs of pod %s/%s", pod.Namespace, pod.Name)
		}
	}
	return nil
}

// containerOf is empty if the pod lacks the container that is wanted.
func containerOf(pod *corev1.Pod, wanted string) string {
	has := func(name string) bool {
		isNamed := func(container corev1.Container) bool { return container.Name == name }
		return slices.ContainsFunc(pod.Spec.Containers, isNamed) || slices.ContainsFunc(pod.Spec.InitContainers, isNamed)
	}
	switch {
	case has(wanted):
		return wanted
	case wanted != "" || len(pod.Spec.Containers) == 0:
		return ""
	case has(pod.Annotations[annotationDefaultContainer]):
		return pod.Annotations[annotationDefaultContainer]
	}
	return pod.Spec.Containers[0].Name
}

func (c *Cluster) readLog(ctx context.Context, pod *corev1.Pod, options LogOptions, write LineWriter) error {
	request := &corev1.PodLogOptions{Container: containerOf(pod, options.Container), Follow: options.Follow, Previous: options.Previous}
	if options.Tail > 0 {
		request.TailLines = &options.Tail
	}
	if options.SinceSeconds > 0 {
		request.SinceSeconds = &options.SinceSeconds
	}
	stream, err := c.core.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, request).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()

	return readLines(stream, func(line string) error { return write(pod.Name+"/"+request.Container, line) })
}

// readLines has a buffer that grows only for a long line, since a server holds one for each pod of each open log.
func readLines(stream io.Reader, write func(line string) error) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLineBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if advance == 0 && len(data) >= maxLineBytes {
			return len(data), data, nil
		}
		return advance, line, err
	})
	for lines.Scan() {
		if err := write(lines.Text()); err != nil {
			return err
		}
	}
	return lines.Err()
}
