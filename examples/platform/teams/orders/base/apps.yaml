apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: checkout
spec:
  project: default
  source: {repoURL: https://github.com/flotilla-cd/flotilla.git, path: examples/platform/services/checkout/overlays/ENV}
  destination: {name: in-cluster, namespace: orders-ENV}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
