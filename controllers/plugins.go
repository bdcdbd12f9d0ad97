package controllers

import (
	"context"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/plugin"
)

// findSidecars returns nil if there can be no plugin.
//
// The containers of a pod start in any order. The pod says which plugins are
// yet to come, so that no app of theirs is rendered plainly in the meantime.
func (in *installation) findSidecars(ctx context.Context) (*plugin.Sidecars, error) {
	options := in.options.Plugins
	if options.Sockets == "" || in.options.GenerateOnly {
		return nil, nil
	}
	if options.Pod.Name == "" {
		return plugin.NewSidecars(options.Sockets, nil), nil
	}

	var pod corev1.Pod
	if err := in.client.Get(ctx, options.Pod, &pod); err != nil {
		return nil, fmt.Errorf("cannot read the controller's own pod, to find its plugins: apply the roles again: %w", err)
	}
	sharing := containersSharing(&pod, options.Sockets)
	if len(sharing) == 0 {
		return nil, nil
	}
	return plugin.NewSidecars(options.Sockets, sharing), nil
}

// containersSharing names the other running containers that mount the volume which the controller has at a path.
func containersSharing(pod *corev1.Pod, mountPath string) []string {
	const controller = "flotilla"
	volume := ""
	for _, container := range pod.Spec.Containers {
		for _, mount := range container.VolumeMounts {
			isAtPath := path.Clean(mount.MountPath) == path.Clean(mountPath)
			if isAtPath && (volume == "" || container.Name == controller) {
				volume = mount.Name
			}
		}
	}

	// An init container with a restart policy goes on running.
	lasting := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	var names []string
	for _, container := range slices.Concat(pod.Spec.Containers, lasting) {
		mountsIt := slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume })
		if mountsIt && container.Name != controller {
			names = append(names, container.Name)
		}
	}
	return names
}

func (in *installation) followSidecars(ctx context.Context) error {
	if in.sidecars == nil {
		return nil
	}
	in.sidecars.Follow(ctx, in.options.Log, func() {
		// Until then, every app is yet to be reconciled.
		if in.isReady() {
			in.wakeApps(func(*v1alpha1.Application) bool { return true })
		}
	})
	return nil
}
