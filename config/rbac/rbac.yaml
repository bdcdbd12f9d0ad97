apiVersion: v1
kind: ServiceAccount
metadata:
  name: flotilla
  namespace: argocd
---
# What the controller needs for its own objects.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flotilla
  namespace: argocd
rules:
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [argoproj.io]
  resources: [applicationsets]
  verbs: [get, list, watch, patch]
- apiGroups: [argoproj.io]
  resources: [applicationsets/status, applicationsets/finalizers]
  verbs: [patch, update]
- apiGroups: [argoproj.io]
  resources: [appprojects]
  verbs: [get, list, watch, create]
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flotilla
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: flotilla}
subjects:
- {kind: ServiceAccount, name: flotilla, namespace: argocd}
---
# What it needs to deploy to its own cluster. An app may hold any kind, and
# AppProjects narrow that down. With --generate-only, or with remote clusters
# alone, leave out this role and its binding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-deployer
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: ["*"]
- nonResourceURLs: ["*"]
  verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flotilla-argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flotilla-deployer}
subjects:
- {kind: ServiceAccount, name: flotilla, namespace: argocd}
