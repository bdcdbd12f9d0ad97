package controllers

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// changeHandler takes nil for the side on which an object does not exist.
type changeHandler func(before, after client.Object)

// watch keeps the fleet and the settings in step with the cache. It returns once all that exists has been seen.
func (in *installation) watch(ctx context.Context) error {
	handlers := map[client.Object]changeHandler{
		&v1alpha1.Application{}: func(before, after client.Object) {
			in.whileServed(before, after)
			in.fleet.Peers.Saw(cmp.Or(after, before).(*v1alpha1.Application))
		},
		&v1alpha1.AppProject{}: func(before, after client.Object) { in.projectChanged(ctx, before, after) },
		&corev1.Secret{}:       in.settingChanged,
		&corev1.ConfigMap{}:    in.settingChanged,
	}
	for _, controller := range in.parents {
		handlers[controller.example] = in.whileServed
	}

	var synced []toolscache.DoneChecker
	for example, handle := range handlers {
		informer, err := in.cache.GetInformer(ctx, example)
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(handle.eventHandler())
		if err != nil {
			return err
		}
		synced = append(synced, registration.HasSyncedChecker())
	}
	toolscache.WaitFor(ctx, "", synced...)
	return nil
}

func (handle changeHandler) eventHandler() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(added any) { handle(nil, added.(client.Object)) },
		UpdateFunc: func(old, updated any) {
			before := old.(client.Object)
			after := updated.(client.Object)
			// A generation goes back when etcd is restored, and then what was known about the object no longer holds.
			if before.GetUID() != after.GetUID() || after.GetGeneration() < before.GetGeneration() {
				handle(before, nil)
				handle(nil, after)
			} else if before.GetResourceVersion() != after.GetResourceVersion() {
				handle(before, after)
			}
		},
		DeleteFunc: func(deleted any) {
			if missed, isTombstone := deleted.(toolscache.DeletedFinalStateUnknown); isTombstone {
				deleted = missed.Obj
			}
			handle(deleted.(client.Object), nil)
		},
	}
}

// whileServed passes a change on, unless its namespace is not served. A deletion always passes, since it can only make us forget.
func (in *installation) whileServed(before, after client.Object) {
	in.serving.Lock()
	defer in.serving.Unlock()
	if after == nil || in.plane.Sees(after.GetNamespace()) {
		in.objectChanged(before, after)
	}
}

// objectChanged is for an Application, a set or a source.
func (in *installation) objectChanged(before, after client.Object) {
	appBefore, wasApp := before.(*v1alpha1.Application)
	appAfter, isApp := after.(*v1alpha1.Application)
	if wasApp || isApp {
		in.appChanged(appBefore, appAfter)
	} else {
		in.parentChanged(before, after)
	}
}

// settingChanged lets one reading serve a burst of changes, such as those at start-up.
func (in *installation) settingChanged(before, after client.Object) {
	if (before != nil && settings.IsSetting(before)) || (after != nil && settings.IsSetting(after)) {
		in.settingsChanged.send()
	}
}

func (in *installation) applySettings() {
	if !in.refreshSettings() {
		return
	}
	in.hub.SettingsChanged()
	in.poster.SettingsChanged()
	in.wakeAllParents()
	in.wakeApps(func(*v1alpha1.Application) bool { return true })
}

// refreshSettings reports whether they have changed. A destination may then mean another replica's cluster.
func (in *installation) refreshSettings() bool {
	in.serving.Lock()
	defer in.serving.Unlock()
	hasChanged := in.plane.RefreshSettings()
	if hasChanged && in.group != nil {
		in.fleet.Place(in.plane.Apps())
	}
	in.fleet.Peers.SetOutlook(in.plane.Outlook())
	return hasChanged
}
