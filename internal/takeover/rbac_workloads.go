package takeover

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/actions"
)

// workloadRole is one of the shipped ClusterRoles that are bound where pods run.
type workloadRole struct {
	name string
	// operations are all that the role allows, so the policy must allow every one.
	operations []operation
	// needsGet is true if Argo CD also asks for the right to get the app.
	needsGet bool
	// kinds are those whose objects make the role of use in a namespace.
	kinds []schema.GroupKind
	// reach warns of what else a binding covers.
	reach string
}

// actionKinds are those that the role actions can write.
var actionKinds = []schema.GroupKind{
	{Group: "apps", Kind: "Deployment"},
	{Group: "apps", Kind: "StatefulSet"},
	{Group: "apps", Kind: "DaemonSet"},
	{Group: "batch", Kind: "CronJob"},
	{Group: "batch", Kind: "Job"},
	{Group: "argoproj.io", Kind: "Rollout"},
}

var logsRole = workloadRole{
	name:       "logs",
	operations: []operation{{"logs", "get"}},
	needsGet:   true,
	kinds:      append([]schema.GroupKind{{Kind: "Pod"}, {Kind: "ReplicationController"}, {Group: "apps", Kind: "ReplicaSet"}}, actionKinds...),
	reach:      "a binding for logs covers every pod in its namespace, also those that no app manages",
}

var actionsRole = workloadRole{
	name:       "actions",
	operations: actionOperations(),
	kinds:      actionKinds,
	reach:      "a binding for actions covers every workload in its namespace, also those that no app manages, and with a kubeconfig lets people run any pod there",
}

// actionOperations names each action as Argo CD's policy does.
func actionOperations() []operation {
	var all []operation
	for _, kind := range actionKinds {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind.WithVersion("v1"))
		for _, action := range actions.For(object) {
			all = append(all, operation{"applications", "action/" + kind.Group + "/" + kind.Kind + "/" + action.Name})
		}
	}
	return all
}

// bindWorkloadRole binds a role in each local namespace that has a workload of an allowed app, and nothing of any other app.
func (t *translator) bindWorkloadRole(g grantee, role workloadRole) {
	wanted := sets.New[string]()
	var otherApps []policyApp
	for _, app := range t.apps {
		switch {
		case !g.allows(app, role.operations...):
			otherApps = append(otherApps, app)
		case role.needsGet && !g.allows(app, getApp) && !t.everyone.allows(app, getApp):
			t.note("%s gets no %s of apps that it may not get, since Argo CD asks for both rights", g.name, role.name)
			otherApps = append(otherApps, app)
		default:
			wanted.Insert(t.workloadNamespaces(g, role, app)...)
		}
	}

	for _, namespace := range sets.List(wanted) {
		runsCluster := namespace == t.in.Namespace || namespace == metav1.NamespaceSystem
		if runsCluster && !t.allowsOnEveryApp(g, role) {
			t.note("%s gets no %s in namespace %s, which runs the cluster or its control plane: that takes a wildcard for every app", g.name, role.name, namespace)
			continue
		}
		other := slices.IndexFunc(otherApps, func(app policyApp) bool { return app.namespaces.Has(namespace) })
		if other >= 0 {
			t.note("%s gets no %s in namespace %s, because that may cover other apps too, such as %s", g.name, role.name, namespace, otherApps[other].policyName)
			continue
		}
		meta := metav1.ObjectMeta{Namespace: namespace, Name: t.objectName(g) + "-" + role.name}
		t.bind(g, meta, "ClusterRole", "flotilla-"+t.in.Namespace+"-"+role.name)
		t.note("%s", role.reach)
	}
}

// workloadNamespaces lists where an allowed app needs the role, or notes why that is not known.
func (t *translator) workloadNamespaces(g grantee, role workloadRole, app policyApp) []string {
	if !app.isLocal {
		t.note("%s: for %s in another cluster, bind a role where the pods run: docs/sign-in.md", g.name, role.name)
		return nil
	}
	var namespaces []string
	for _, key := range app.objects {
		if slices.Contains(role.kinds, key.GroupKind()) {
			namespaces = append(namespaces, key.Namespace)
		}
	}
	if len(namespaces) == 0 {
		t.note("%s: %s are not bound for an app whose status lists no workload that its project permits", g.name, role.name)
	}
	return namespaces
}

// allowsOnEveryApp includes the apps that do not exist yet, in any namespace.
func (t *translator) allowsOnEveryApp(g grantee, role workloadRole) bool {
	return g.allowsAll(t.anyIn(t.in.Namespace), role.operations...) && g.allowsAll(t.anyIn(anyName), role.operations...)
}
