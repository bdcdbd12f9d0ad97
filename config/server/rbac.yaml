apiVersion: v1
kind: ServiceAccount
metadata:
  name: flotilla-server
  namespace: argocd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-argocd-server
rules:
# Whatever the server writes, and every log that it reads, it does as the person who asked.
- apiGroups: [""]
  resources: [users, groups]
  verbs: [impersonate]
# Where argocd-cm has syncs use a project's ServiceAccount, that app's diff is made with no more rights either.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
# It shows an app's objects, which may be of any kind, to whoever may read the app.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch]
# A diff is made from dry runs, which take the rights of the real write. Without this rule, diffs are approximate.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flotilla-argocd-server
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flotilla-argocd-server}
subjects:
- {kind: ServiceAccount, name: flotilla-server, namespace: argocd}
