apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: blue-web
spec:
  project: blue
  source: {repoURL: https://github.com/flotilla-cd/flotilla.git, path: examples/tenants/blue/web}
  destination: {name: in-cluster, namespace: blue-web}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
