package controllers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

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
	changed := newSignal()
	settingChanged := func(isSetting bool) {
		if isSetting {
			changed.send()
		}
	}
	register(in.plane.configMaps.onChange(func(before, after *corev1.ConfigMap) {
		settingChanged(settings.IsSetting(cmp.Or(after, before)))
		in.relayed(ctx, after)
	}))
	register(in.plane.secrets.onChange(func(before, after *corev1.Secret) {
		settingChanged(settings.IsSetting(cmp.Or(after, before)) || settings.IsSetting(cmp.Or(before, after)))
	}))
	register(in.plane.projects.onChange(func(before, after *v1alpha1.AppProject) { in.projectChanged(ctx, cmp.Or(after, before)) }))
	register(in.plane.sets.onChange(whileServed(in, in.setChanged)))
	register(in.plane.apps.onChange(whileServed(in, in.appChanged)))
	if in.plane.sources.SharedIndexInformer != nil {
		register(in.plane.sources.onChange(whileServed(in, in.sourceChanged)))
	}
	if len(in.options.ApplicationNamespaces) > 0 {
		register(in.plane.namespaces.onChange(func(before, after *corev1.Namespace) { in.claims.wake(cmp.Or(after, before).Name) }))
		register(in.plane.roles.onChange(func(before, after *rbacv1.Role) { in.claims.wake(cmp.Or(after, before).Namespace) }))
		register(in.plane.roleBindings.onChange(func(before, after *rbacv1.RoleBinding) { in.claims.wake(cmp.Or(after, before).Namespace) }))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	toolscache.WaitForCacheSync(ctx.Done(), synced...)
	go changed.follow(ctx, func() {
		if in.plane.readSettings() {
			in.hub.SettingsChanged()
			in.wake(ctx, func(*v1alpha1.Application) bool { return true })
		}
	})
	return nil
}

// signal turns a burst of sends into one call.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) follow(ctx context.Context, call func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s:
			call()
		}
	}
}

func (in *instance) wakeParents(ctx context.Context) {
	for _, r := range in.parents {
		r.wakeAffected(ctx)
	}
}

// wake runs the apps that match, and the parents whose children may have changed.
func (in *instance) wake(ctx context.Context, matches func(*v1alpha1.Application) bool) {
	in.wakeParents(ctx)
	for _, app := range in.plane.servedApps() {
		if !in.options.GenerateOnly && matches(app) {
			in.apps.queue.Add(client.ObjectKeyFromObject(app))
		}
	}
}

func (in *instance) projectChanged(ctx context.Context, project *v1alpha1.AppProject) {
	if project.DeletionTimestamp != nil {
		in.projects.Add(client.ObjectKeyFromObject(project))
	}
	current := in.plane.settings()
	isGlobal := slices.ContainsFunc(current.Config.GlobalProjects, func(g settings.GlobalProject) bool { return g.ProjectName == project.Name })
	affected := map[string]bool{}
	in.wake(ctx, func(app *v1alpha1.Application) bool {
		name := app.Spec.ProjectName()
		if _, known := affected[name]; !known {
			// A confined app is checked against the projects that its manifests name.
			resolved, err := tenancy.Resolve(name, in.plane, current)
			affected[name] = isGlobal || err != nil || resolved.Within(project.Name) || resolved.Boundary() != ""
		}
		return affected[name]
	})
}

// whileServed passes a change on, unless its namespace is not served. A deletion always is, since it can only make us forget.
func whileServed[T interface {
	comparable
	client.Object
}](in *instance, handle func(before, after T)) func(before, after T) {
	return func(before, after T) {
		in.admitting.Lock()
		defer in.admitting.Unlock()
		if after == *new(T) || in.plane.sees(after.GetNamespace()) {
			handle(before, after)
		}
	}
}

// setServed starts or stops serving a namespace, as if all in it had just been made or deleted.
func (in *instance) setServed(ctx context.Context, namespace string, served bool) {
	in.admitting.Lock()
	defer in.admitting.Unlock()
	if in.plane.sees(namespace) == served {
		return
	}
	if in.plane.tenants.Store(namespace, false); !served {
		in.plane.tenants.Delete(namespace)
	}
	replay(in.plane.sets.indexed(toolscache.NamespaceIndex, namespace), served, in.setChanged)
	replay(in.plane.sources.indexed(toolscache.NamespaceIndex, namespace), served, in.sourceChanged)
	replay(in.plane.apps.indexed(toolscache.NamespaceIndex, namespace), served, in.appChanged)
	if served {
		in.plane.tenants.Store(namespace, true)
	}
	// Others may be waiting to learn whether the app that a marker names exists.
	in.wake(ctx, func(app *v1alpha1.Application) bool { return len(app.Status.Conditions) > 0 })
}

func replay[T any](objects []*T, made bool, handle func(before, after *T)) {
	for _, object := range objects {
		if made {
			handle(nil, object)
		} else {
			handle(object, nil)
		}
	}
}

func (in *instance) setChanged(before, after *v1alpha1.ApplicationSet) {
	in.parents[v1alpha1.KindApplicationSet].changed(metadataOf(before), metadataOf(after))
}

func (in *instance) sourceChanged(before, after *flotilla.AppsSource) {
	in.parents[flotilla.KindAppsSource].changed(metadataOf(before), metadataOf(after))
}

func metadataOf[T interface {
	comparable
	metav1.ObjectMetaAccessor
}](object T) *metav1.ObjectMeta {
	if object == *new(T) {
		return nil
	}
	return object.GetObjectMeta().(*metav1.ObjectMeta)
}

func (in *instance) appChanged(before, after *v1alpha1.Application) {
	specChanged := before == nil || after == nil || !equality.Semantic.DeepEqual(&before.Spec, &after.Spec)
	if !in.options.GenerateOnly {
		in.apps.changed(before, after, specChanged)
	}
	if specChanged && before != nil {
		in.wakeDeletedProjects()
	}
	edited := specChanged || !sameMetadata(&before.ObjectMeta, &after.ObjectMeta)
	for _, app := range []*v1alpha1.Application{before, after} {
		switch parents, name := in.parentOf(app); {
		case parents == nil:
		case edited:
			parents.queue.Add(name)
		case before.Status.Sync.Status != after.Status.Sync.Status || before.Status.Health.Status != after.Status.Health.Status:
			parents.childStatusChanged(name)
		}
	}
}

// parentOf gives nil for an app that is nil, or has no parent.
func (in *instance) parentOf(app *v1alpha1.Application) (*parentReconciler, types.NamespacedName) {
	if app == nil {
		return nil, types.NamespacedName{}
	}
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil {
		return in.parents[owner.Kind], types.NamespacedName{Namespace: app.Namespace, Name: owner.Name}
	}
	if name, found := in.plane.setWithUID(types.UID(app.Labels[v1alpha1.LabelParentUID])); found {
		return in.parents[v1alpha1.KindApplicationSet], name
	}
	return nil, types.NamespacedName{}
}

func sameMetadata(a, b *metav1.ObjectMeta) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && slices.Equal(a.Finalizers, b.Finalizers) &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}
