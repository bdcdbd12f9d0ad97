package controllers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// childStatusDelay lets a child's quick sync pass unseen by its set.
const childStatusDelay = time.Second

// watch connects the control plane's changes to the queues. It returns once all that exists has been seen.
func (in *instance) watch(ctx context.Context) error {
	var synced []toolscache.InformerSynced
	var failures []error
	register := func(handler toolscache.ResourceEventHandlerRegistration, err error) {
		if failures = append(failures, err); err == nil {
			synced = append(synced, handler.HasSynced)
		}
	}
	// One reading serves a burst of changes, such as those that exist at start-up.
	changed := make(chan struct{}, 1)
	settingChanged := func(isSetting bool) {
		if isSetting {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
	register(in.plane.configMaps.onChange(func(before, after *corev1.ConfigMap) {
		settingChanged(settings.IsSetting(cmp.Or(after, before)))
	}))
	register(in.plane.secrets.onChange(func(before, after *corev1.Secret) {
		settingChanged(settings.IsSetting(cmp.Or(after, before)) || settings.IsSetting(cmp.Or(before, after)))
	}))
	register(in.plane.projects.onChange(in.projectChanged))
	register(in.plane.sets.onChange(in.setChanged))
	register(in.plane.apps.onChange(in.appChanged))
	if err := errors.Join(failures...); err != nil {
		return err
	}
	toolscache.WaitForCacheSync(ctx.Done(), synced...)
	go in.followSettings(ctx, changed)
	return nil
}

func (in *instance) followSettings(ctx context.Context, changed <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			if in.plane.readSettings() {
				in.hub.SettingsChanged()
				in.wake(func(*v1alpha1.Application) bool { return true })
			}
		}
	}
}

// wake runs every set, and the apps that match.
func (in *instance) wake(matches func(*v1alpha1.Application) bool) {
	for _, set := range in.plane.sets.list() {
		in.sets.queue.Add(client.ObjectKeyFromObject(set))
	}
	for _, app := range in.plane.apps.list() {
		if !in.options.GenerateOnly && matches(app) {
			in.apps.queue.Add(client.ObjectKeyFromObject(app))
		}
	}
}

func (in *instance) projectChanged(before, after *v1alpha1.AppProject) {
	name := cmp.Or(after, before).Name
	isGlobal := slices.ContainsFunc(in.plane.settings().Config.GlobalProjects, func(g settings.GlobalProject) bool { return g.ProjectName == name })
	in.wake(func(app *v1alpha1.Application) bool { return isGlobal || app.Spec.ProjectName() == name })
}

func (in *instance) setChanged(before, after *v1alpha1.ApplicationSet) {
	name := client.ObjectKeyFromObject(cmp.Or(after, before))
	if before == nil {
		in.fleet.BeginSet(name)
	}
	if before == nil || after == nil || before.Generation != after.Generation || !sameMetadata(&before.ObjectMeta, &after.ObjectMeta) {
		in.sets.queue.Add(name)
	}
}

func (in *instance) appChanged(before, after *v1alpha1.Application) {
	specChanged := before == nil || after == nil || !equality.Semantic.DeepEqual(&before.Spec, &after.Spec)
	if !in.options.GenerateOnly {
		in.apps.changed(before, after, specChanged)
	}
	edited := specChanged || !sameMetadata(&before.ObjectMeta, &after.ObjectMeta)
	for _, app := range []*v1alpha1.Application{before, after} {
		if app == nil {
			continue
		}
		if set, owned := setOf(app); owned && edited {
			in.sets.queue.Add(set)
		} else if owned && (before.Status.Sync.Status != after.Status.Sync.Status || before.Status.Health.Status != after.Status.Health.Status) {
			in.sets.queue.AddAfter(set, childStatusDelay)
		}
	}
}

func sameMetadata(a, b *metav1.ObjectMeta) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && slices.Equal(a.Finalizers, b.Finalizers) &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}
