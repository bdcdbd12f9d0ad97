package monitor

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

var (
	setIdentity     = []string{"namespace", "name"}
	anyKindIdentity = []string{"kind", "namespace", "name"}

	setInfo = prometheus.NewDesc("argocd_appset_info", "Always 1. It has the reason of an ApplicationSet's condition ResourcesUpToDate.",
		slices.Concat(setIdentity, []string{"resource_update_status"}), nil)
	setChildren = prometheus.NewDesc("argocd_appset_owned_applications", "An ApplicationSet's children.", setIdentity, nil)

	parentFailing = prometheus.NewDesc("flotilla_parent_failing",
		"1 while an ApplicationSet or an AppsSource has the condition ErrorOccurred, and otherwise 0.", anyKindIdentity, nil)
	deletionHeld = prometheus.NewDesc("flotilla_deletion_held",
		"1 for each Application, ApplicationSet and AppsSource that has the condition DeletionHeld.", anyKindIdentity, nil)
	awaitingApproval = prometheus.NewDesc("flotilla_deletions_awaiting_approval",
		"How many deletions the approval of a held mass deletion would release.", anyKindIdentity, nil)
)

func newSetReconciles() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "argocd_appset_reconcile",
		Help: "Seconds that one reconcile of an ApplicationSet took.",
	}, setIdentity)
}

// SetReconciled notes a reconcile that has just ended.
func (m *Metrics) SetReconciled(name types.NamespacedName, start time.Time) {
	m.setReconciles.WithLabelValues(name.Namespace, name.Name).Observe(time.Since(start).Seconds())
}

// ForgetSet follows the deletion of a set.
func (m *Metrics) ForgetSet(name types.NamespacedName) {
	m.setReconciles.DeleteLabelValues(name.Namespace, name.Name)
}

func (m *Metrics) collectParents(out page) {
	for _, parent := range m.inputs.Plane.Parents() {
		switch typed := parent.(type) {
		case *v1alpha1.ApplicationSet:
			m.collectSet(out, typed)
		case *flotilla.AppsSource:
			collectParent(out, flotilla.KindAppsSource, typed, typed.Status.Conditions)
		}
	}
	m.setReconciles.Collect(out)
}

func (m *Metrics) collectSet(out page, set *v1alpha1.ApplicationSet) {
	var conditions []metav1.Condition
	for _, condition := range set.Status.Conditions {
		conditions = append(conditions, metav1.Condition{Type: condition.Type, Status: condition.Status, Reason: condition.Reason})
	}
	collectParent(out, v1alpha1.KindApplicationSet, set, conditions)

	updateStatus := "Unknown"
	if condition := meta.FindStatusCondition(conditions, v1alpha1.ConditionResourcesUpToDate); condition != nil {
		updateStatus = condition.Reason
	}
	out.gauge(setInfo, 1, set.Namespace, set.Name, updateStatus)
	out.gauge(setChildren, float64(set.Status.ResourcesCount), set.Namespace, set.Name)
	m.setLabels.collect(out, set.Labels, set.Namespace, set.Name)
}

func collectParent(out page, kind string, parent metav1.Object, conditions []metav1.Condition) {
	fails := meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionErrorOccurred)
	out.gauge(parentFailing, oneIf(fails), kind, parent.GetNamespace(), parent.GetName())
	if meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionDeletionHeld) {
		collectHold(out, kind, parent)
	}
}

// collectHold is for an object that has the condition DeletionHeld.
func collectHold(out page, kind string, object metav1.Object) {
	out.gauge(deletionHeld, 1, kind, object.GetNamespace(), object.GetName())
	hold := guard.ReadHold(object.GetAnnotations())
	if hold != nil && !hold.Approved {
		out.gauge(awaitingApproval, float64(hold.Count), kind, object.GetNamespace(), object.GetName())
	}
}

func oneIf(isTrue bool) float64 {
	if isTrue {
		return 1
	}
	return 0
}
