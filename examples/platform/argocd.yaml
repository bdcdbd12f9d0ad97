# Three levels: the cluster makes the teams, and each team its services. The
# cluster app also manages this very file's Application.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cluster-prod
  namespace: argocd
spec:
  project: default
  source: {repoURL: https://github.com/flotilla-cd/flotilla.git, path: examples/platform/cluster/overlays/prod}
  destination: {name: in-cluster, namespace: argocd}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
