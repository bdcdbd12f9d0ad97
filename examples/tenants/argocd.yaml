# Run the controller with --application-namespaces='team-*'.
#
# The platform team applies this file. Team red then works in the namespace
# team-red, and team blue in the folder blue/root.
apiVersion: v1
kind: Namespace
metadata:
  name: team-red
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: red
  namespace: argocd
spec:
  sourceNamespaces: [team-red]
  sourceRepos: [https://github.com/flotilla-cd/flotilla.git]
  destinations:
  - {name: in-cluster, namespace: team-red}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: apps
  namespace: team-red
rules:
- {apiGroups: [argoproj.io, flotilla.dev], resources: [applications, applicationsets, appssources], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: apps
  namespace: team-red
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: apps}
subjects:
- {kind: Group, name: red}
---
# This one is team red's own to change.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: red-web
  namespace: team-red
spec:
  project: red
  source: {repoURL: https://github.com/flotilla-cd/flotilla.git, path: examples/tenants/red/web}
  destination: {name: in-cluster, namespace: team-red}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: blue
  namespace: argocd
  annotations:
    flotilla.dev/confine: "true"
spec:
  sourceRepos: [https://github.com/flotilla-cd/flotilla.git]
  destinations:
  - {name: in-cluster, namespace: argocd}
  - {name: in-cluster, namespace: blue-*}
  clusterResourceWhitelist:
  - {group: "", kind: Namespace, name: blue-*}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: blue-root
  namespace: argocd
spec:
  project: blue
  source: {repoURL: https://github.com/flotilla-cd/flotilla.git, path: examples/tenants/blue/root}
  destination: {name: in-cluster, namespace: argocd}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
