// Package claims decides which namespaces an installation serves besides its own.
// It claims each with a label, so that two installations never serve the same one,
// and gives the controller a Role there.
package claims

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Reconciler keeps the label, the Role and the RoleBinding of each namespace.
type Reconciler struct {
	Plane *controlplane.Plane
	// Client reads from the API server, and not from the cache.
	Client client.Client
	Gate   *deletion.Gate
	Log    *slog.Logger
	Events *journal.Events
	// Patterns are those of --application-namespaces.
	Patterns       []string
	ServiceAccount string
	GenerateOnly   bool
	// Leads is true in the one replica that writes. The others serve a namespace once that has claimed it.
	Leads func() bool
	// SetServed starts or stops the reconciling of a namespace's objects.
	SetServed func(ctx context.Context, namespace string, served bool)

	// refusals holds the other installation's label for each namespace, so that the Warning is given once.
	refusals sync.Map
}

// Resume serves the namespaces that are ours already. Call it before any app is reconciled, so that no prune overlooks a tenant's app.
func (r *Reconciler) Resume(ctx context.Context) {
	for _, namespace := range r.Plane.Namespaces() {
		if r.isOurs(&namespace) {
			r.SetServed(ctx, namespace.Name, true)
		}
	}
}

func (r *Reconciler) isOurs(namespace *corev1.Namespace) bool {
	isClaimed := namespace.Labels[v1alpha1.LabelServedBy] != "" || namespace.Labels[v1alpha1.LabelManagedBy] != ""
	return isClaimed && r.isWanted(namespace) && r.otherHolder(namespace) == ""
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if request.Name == r.Plane.Namespace() {
		return reconcile.Result{}, nil
	}
	namespace := &corev1.Namespace{}
	if !r.Plane.Get(request.NamespacedName, namespace) {
		r.refusals.Delete(request.Name)
		r.SetServed(ctx, request.Name, false)
		return reconcile.Result{}, nil
	}

	if !r.Leads() {
		r.SetServed(ctx, namespace.Name, r.isOurs(namespace))
		return reconcile.Result{}, nil
	}
	err := r.converge(ctx, namespace)
	// The write that came first is on its way through the watch.
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	return reconcile.Result{}, err
}

func (r *Reconciler) converge(ctx context.Context, namespace *corev1.Namespace) error {
	wanted := r.isWanted(namespace)
	holder := r.otherHolder(namespace)
	lastHolder, _ := r.refusals.Swap(namespace.Name, holder)
	if wanted && holder != "" && holder != lastHolder {
		message := fmt.Sprintf("The Flotilla in %s does not serve namespace %s, which has the label %s: "+
			"take it out of the --application-namespaces of one of the two, or remove that label", r.Plane.Namespace(), namespace.Name, holder)
		r.journal(namespace).Warn("Namespace not served", message)
		r.journal(namespace).WarningEvent(journal.ReasonNamespaceNotServed, message)
	}

	// With the label managed-by, someone else provides the rights, and no claim is needed.
	served := wanted && holder == ""
	if !served || namespace.Labels[v1alpha1.LabelManagedBy] != "" {
		r.SetServed(ctx, namespace.Name, served)
		if r.isClaimedByUs(namespace) || r.hasGrant(namespace.Name) {
			return r.release(ctx, namespace)
		}
		return nil
	}

	if !r.isClaimedByUs(namespace) {
		return r.claim(ctx, namespace)
	}
	// The other replicas serve it on the label alone, and all must agree, whether or not the grant works.
	defer r.SetServed(ctx, namespace.Name, true)
	if namespace.DeletionTimestamp == nil {
		if err := r.grant(ctx, namespace); err != nil {
			return fmt.Errorf("cannot keep the Role and RoleBinding %s: %w", r.roleName(), err)
		}
	}
	return nil
}

func (r *Reconciler) isWanted(namespace *corev1.Namespace) bool {
	matches := func(pattern string) bool { return settings.MatchNamespace(pattern, namespace.Name) }
	return namespace.Name != r.Plane.Namespace() && slices.ContainsFunc(r.Patterns, matches)
}

func (r *Reconciler) isClaimedByUs(namespace *corev1.Namespace) bool {
	return namespace.Labels[v1alpha1.LabelServedBy] == r.Plane.Namespace()
}

// otherHolder returns the label by which another installation holds a namespace, if any.
func (r *Reconciler) otherHolder(namespace *corev1.Namespace) string {
	for _, label := range []string{v1alpha1.LabelManagedBy, v1alpha1.LabelServedBy} {
		holder := namespace.Labels[label]
		if holder != "" && holder != r.Plane.Namespace() {
			return label + "=" + holder
		}
	}
	return ""
}

// claim uses an optimistic lock, which decides between two installations that start together.
func (r *Reconciler) claim(ctx context.Context, namespace *corev1.Namespace) error {
	claimed := namespace.DeepCopy()
	metav1.SetMetaDataLabel(&claimed.ObjectMeta, v1alpha1.LabelServedBy, r.Plane.Namespace())
	if err := r.Client.Patch(ctx, claimed, controlplane.LockedPatch(namespace)); err != nil {
		return err
	}
	r.journal(namespace).Info("Claimed the namespace", "it matches --application-namespaces")
	return nil
}

// release removes the label last, because that is the record that there is something to remove.
func (r *Reconciler) release(ctx context.Context, namespace *corev1.Namespace) error {
	if err := r.revoke(ctx, namespace); err != nil {
		return err
	}
	if !r.isClaimedByUs(namespace) {
		return nil
	}
	freed := namespace.DeepCopy()
	delete(freed.Labels, v1alpha1.LabelServedBy)
	if err := r.Client.Patch(ctx, freed, controlplane.LockedPatch(namespace)); err != nil {
		return client.IgnoreNotFound(err)
	}
	r.journal(namespace).Info("Gave up the claim on the namespace", "it is no longer served, or has the label "+v1alpha1.LabelManagedBy)
	return nil
}

// ReleaseAll gives up the claims of an earlier run, for an installation that now serves no other namespace.
func (r *Reconciler) ReleaseAll(ctx context.Context) error {
	var claimed corev1.NamespaceList
	err := r.Client.List(ctx, &claimed, client.MatchingLabels{v1alpha1.LabelServedBy: r.Plane.Namespace()})
	if apierrors.IsForbidden(err) {
		// An installation without that right has made no claims.
		return nil
	}
	errs := []error{err}
	for i := range claimed.Items {
		namespace := &claimed.Items[i]
		// Beside Argo CD, the same label may be its operator's. Our Role shows that it is ours.
		if r.GenerateOnly {
			role := r.role(namespace.Name)
			if apierrors.IsNotFound(r.Client.Get(ctx, client.ObjectKeyFromObject(role), role)) {
				continue
			}
		}
		errs = append(errs, r.release(ctx, namespace))
	}
	return errors.Join(errs...)
}

// journal puts a namespace's Events in that namespace, where its team can see them.
func (r *Reconciler) journal(namespace *corev1.Namespace) journal.Journal {
	subject := controlplane.Reference(corev1.SchemeGroupVersion.WithKind("Namespace"), namespace)
	subject.Namespace = namespace.Name
	return journal.New(r.Log, r.Events, "namespace", subject)
}
