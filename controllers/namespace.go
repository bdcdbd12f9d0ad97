package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/claims"
)

func (in *installation) addNamespaceController(mgr manager.Manager) error {
	in.claims = &claims.Reconciler{
		Plane:          in.plane,
		Client:         in.client,
		Gate:           in.gate,
		Log:            in.options.Log,
		Events:         in.events,
		Patterns:       in.options.ApplicationNamespaces,
		ServiceAccount: in.options.ServiceAccount,
		GenerateOnly:   in.options.GenerateOnly,
		Leads:          in.fleet.Peers.Leads,
		SetServed:      in.setServed,
	}
	if len(in.options.ApplicationNamespaces) == 0 {
		return nil
	}
	itsNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: object.GetNamespace()}}}
	})
	in.namespaces = &wakeups{ready: in.ready, isInEveryReplica: true}
	return newController(mgr, "namespace", in.namespaces).
		For(&corev1.Namespace{}).
		Watches(&rbacv1.Role{}, itsNamespace).
		Watches(&rbacv1.RoleBinding{}, itsNamespace).
		Complete(timed("namespace", in.claims))
}

// takeOverClaims has every namespace looked at, or else gives up those that an earlier run claimed.
func (in *installation) takeOverClaims(ctx context.Context) {
	if len(in.options.ApplicationNamespaces) > 0 {
		for _, namespace := range in.plane.Namespaces() {
			in.namespaces.wake(types.NamespacedName{Name: namespace.Name})
		}
		return
	}
	released := func(ctx context.Context) (bool, error) { //nolint:unparam // The signature is that of a wait condition.
		err := in.claims.ReleaseAll(ctx)
		if err != nil && ctx.Err() == nil {
			in.options.Log.Error("Cannot give up the claims on namespaces, and will keep trying", "cause", err.Error())
		}
		return err == nil, nil
	}
	go func() { _ = wait.PollUntilContextCancel(ctx, 10*time.Second, true, released) }() // It fails only at shutdown.
}

// setServed starts or stops serving a namespace, as if all in it had just been made or deleted.
func (in *installation) setServed(ctx context.Context, namespace string, served bool) {
	in.serving.Lock()
	defer in.serving.Unlock()
	if in.plane.Sees(namespace) == served {
		return
	}
	if served {
		in.plane.StartServing(namespace, func() {
			for _, object := range in.plane.ObjectsIn(namespace) {
				in.objectChanged(nil, object)
			}
		})
	} else {
		in.plane.StopServing(namespace)
		for _, object := range in.plane.ObjectsIn(namespace) {
			in.objectChanged(object, nil)
		}
	}
	in.fleet.Peers.SetOutlook(in.plane.Outlook())
	// Others may be waiting to learn whether the app that a marker names exists.
	in.wakeAffectedParents(ctx)
	in.wakeApps(func(app *v1alpha1.Application) bool { return len(app.Status.Conditions) > 0 })
}
