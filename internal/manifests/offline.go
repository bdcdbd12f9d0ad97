package manifests

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// builtInAPIs is what the discovery of a Kubernetes 1.34 API server lists.
//
//go:embed apis-1.34.txt
var builtInAPIs string

// OfflineCluster is a cluster with no objects, for previews.
type OfflineCluster Capabilities

// NewOfflineCluster stands for Kubernetes 1.34 with its built-in APIs.
func NewOfflineCluster() OfflineCluster {
	return OfflineCluster{KubeVersion: "1.34.0", APIVersions: strings.Fields(builtInAPIs)}
}

// Capabilities implements Cluster.
func (c OfflineCluster) Capabilities(context.Context) (Capabilities, error) {
	return Capabilities(c), nil
}

// Lookup finds nothing.
func (OfflineCluster) Lookup(context.Context, Query) ([]byte, string, error) { return nil, "", nil }

// LookupVersion never changes.
func (OfflineCluster) LookupVersion(context.Context, Query) (string, error) { return "", nil }

// clusterScoped are the built-in kinds that have no namespace.
var clusterScoped = strings.Fields(`APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ComponentStatus CSIDriver
	CSINode CustomResourceDefinition DeviceClass FlowSchema IngressClass IPAddress MutatingWebhookConfiguration Namespace Node
	PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`)

// Scope reports whether a kind is namespaced, if it is built in.
func (c OfflineCluster) Scope(kind schema.GroupKind) (namespaced, known bool) {
	// An entry is group/version/Kind, or v1/Kind in the core group.
	prefix := cmp.Or(kind.Group, "v1") + "/"
	suffix := "/" + kind.Kind
	for _, api := range c.APIVersions {
		if strings.HasPrefix(api, prefix) && strings.HasSuffix(api, suffix) {
			return !slices.Contains(clusterScoped, kind.Kind), true
		}
	}
	return false, false
}
