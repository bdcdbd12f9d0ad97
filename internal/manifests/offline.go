package manifests

import (
	"context"
	_ "embed"
	"strings"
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
