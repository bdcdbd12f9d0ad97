// Package config holds the manifests that install Flotilla.
package config

import "embed"

// Manifests are the CRDs, the roles and the controller, for the namespace argocd.
//
//go:embed crd/*.yaml rbac/*.yaml controller/*.yaml
var Manifests embed.FS
