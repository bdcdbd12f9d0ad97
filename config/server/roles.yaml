# The roles to bind people to. docs/sign-in.md says where.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-argocd-viewer
rules:
- apiGroups: [argoproj.io, flotilla.dev]
  resources: [applications, applicationsets, appssources]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-argocd-operator
rules:
- apiGroups: [argoproj.io, flotilla.dev]
  resources: [applications, applicationsets, appssources]
  verbs: [get, list, watch]
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-argocd-admin
rules:
- apiGroups: [argoproj.io, flotilla.dev]
  resources: [applications, applicationsets, appssources, appprojects]
  verbs: [get, list, watch, create, update, patch, delete]
---
# This and the next are bound where the workloads run.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-argocd-logs
rules:
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-argocd-actions
rules:
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [patch]
- apiGroups: [batch]
  resources: [cronjobs, jobs, jobs/status]
  verbs: [patch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [create]
- apiGroups: [argoproj.io]
  resources: [rollouts, rollouts/status]
  verbs: [patch]
