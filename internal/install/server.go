package install

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const serverName = "flotilla-server"

// serverObjects are those of the shared dashboard, and the roles for its users.
func serverObjects(options Options) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, name := range []string{"server/roles.yaml", "server/rbac.yaml", "server/server.yaml"} {
		inFile, err := readManifest(name, options.replacer())
		if err != nil {
			return nil, err
		}
		objects = append(objects, inFile...)
	}
	return objects, nil
}

// ReadServerArgs returns nil if the namespace has no shared dashboard.
func ReadServerArgs(ctx context.Context, cluster client.Reader, namespace string) ([]string, error) {
	var deployment appsv1.Deployment
	err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: serverName}, &deployment)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("cannot read the flags of the dashboard in namespace %s: %w", namespace, err)
	}
	for _, container := range deployment.Spec.Template.Spec.Containers {
		if container.Name == "server" {
			return container.Args, nil
		}
	}
	return nil, nil
}

// defaultServerArgs is a line of the server's manifest.
const defaultServerArgs = "args: [server, --namespace=$(POD_NAMESPACE)]"

// serverArgsLine takes the place of defaultServerArgs.
func (o Options) serverArgsLine() string {
	if len(o.ServerArgs) == 0 {
		return defaultServerArgs
	}
	encoded, _ := json.Marshal(o.ServerArgs) // Strings always encode.
	return "args: " + string(encoded)
}
