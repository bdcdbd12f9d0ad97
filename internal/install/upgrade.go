package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// FieldManager is the name under which flotilla install applies its objects.
const FieldManager = "flotilla-install"

// controllerName is that of the Deployment, and of its container.
const controllerName = "flotilla"

const namespacesFlag = "--application-namespaces"

// Running is what an upgrade keeps of the installation in a cluster.
type Running struct {
	// Image and Args are the controller's.
	Image    string
	Args     []string
	Replicas int32
	// SkippedArgoCRDs is true if it was installed beside Argo CD's own CRDs.
	SkippedArgoCRDs bool
}

// ReadRunning returns nil if Flotilla is not installed in the namespace.
func ReadRunning(ctx context.Context, cluster client.Reader, namespace string) (*Running, error) {
	var deployment appsv1.Deployment
	err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: controllerName}, &deployment)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("cannot read the flags of the installation in namespace %s: %w", namespace, err)
	}
	containers := deployment.Spec.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(container corev1.Container) bool { return container.Name == controllerName })
	if i < 0 {
		return nil, nil
	}

	own, err := managersOfCRD(ctx, cluster, "appssources.flotilla.dev")
	if err != nil {
		return nil, err
	}
	argos, err := managersOfCRD(ctx, cluster, "applications.argoproj.io")
	if err != nil {
		return nil, err
	}
	skipped := slices.Contains(own, FieldManager) && len(argos) > 0 && !slices.Contains(argos, FieldManager)
	return &Running{Image: containers[i].Image, Args: containers[i].Args, Replicas: *deployment.Spec.Replicas, SkippedArgoCRDs: skipped}, nil
}

// managersOfCRD is empty if there is no such CRD.
func managersOfCRD(ctx context.Context, cluster client.Reader, name string) ([]string, error) {
	var crd metav1.PartialObjectMetadata
	crd.SetGroupVersionKind(resource.CRD.WithVersion("v1"))
	err := cluster.Get(ctx, client.ObjectKey{Name: name}, &crd)
	var managers []string
	for _, entry := range crd.ManagedFields {
		managers = append(managers, entry.Manager)
	}
	return managers, client.IgnoreNotFound(err)
}

// WithoutNamespacesFlag drops --application-namespaces from a controller's arguments, in both of its spellings.
func WithoutNamespacesFlag(args []string) []string {
	var kept []string
	for i, arg := range args {
		isFlag := arg == namespacesFlag || strings.HasPrefix(arg, namespacesFlag+"=")
		isItsValue := i > 0 && args[i-1] == namespacesFlag
		if !isFlag && !isItsValue {
			kept = append(kept, arg)
		}
	}
	return kept
}
