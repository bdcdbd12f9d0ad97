// Package config holds the manifests that install Flotilla.
package config

import "embed"

// Manifests are the CRDs, the roles, the controller and the shared dashboard, for the namespace argocd.
//
//go:embed crd/*.yaml rbac/*.yaml controller/*.yaml server/*.yaml
var Manifests embed.FS
