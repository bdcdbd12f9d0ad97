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
- apiGroups: [flotilla.dev]
  resources: [appssources]
  verbs: [get, list, watch, patch]
- apiGroups: [flotilla.dev]
  resources: [appssources/status, appssources/finalizers]
  verbs: [patch, update]
- apiGroups: [argoproj.io]
  resources: [appprojects]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch]
# Its own pod says which plugins there are.
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
# It makes this Secret for the key that lets a restart trust what it noted on each app.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [flotilla-memo-key]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# The replicas share the clusters through Leases.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update]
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
  name: flotilla-argocd-deployer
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
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flotilla-argocd-deployer}
subjects:
- {kind: ServiceAccount, name: flotilla, namespace: argocd}
---
# What it needs to find and claim the namespaces of --application-namespaces.
# Its rights to write there come from the Role that it then gives itself.
# It also reads namespaces and its own CRDs before a cascade, to tell a person's
# delete from the removal of either. Every installation needs this role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-argocd-namespaces
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch, patch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [applications.argoproj.io, applicationsets.argoproj.io, appssources.flotilla.dev]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [argoproj.io, flotilla.dev]
  resources: [applications, applicationsets, appssources]
  verbs: [list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, update, delete, escalate, bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flotilla-argocd-namespaces
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flotilla-argocd-namespaces}
subjects:
- {kind: ServiceAccount, name: flotilla, namespace: argocd}
