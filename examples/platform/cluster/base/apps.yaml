apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cluster
spec:
  project: default
  source: {repoURL: https://github.com/flotilla-cd/flotilla.git, path: examples/platform/cluster/overlays/ENV}
  destination: {name: in-cluster, namespace: argocd}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: team-orders
spec:
  project: default
  source: {repoURL: https://github.com/flotilla-cd/flotilla.git, path: examples/platform/teams/orders/overlays/ENV}
  destination: {name: in-cluster, namespace: argocd}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
