# Two environments from one definition. To promote by moving a branch, give prod
# a revision. To use two clusters, give each a destination.
apiVersion: flotilla.dev/v1alpha1
kind: AppsSource
metadata:
  name: promotion
  namespace: argocd
spec:
  repoURL: https://github.com/flotilla-cd/flotilla.git
  path: examples/promotion/repo
  environments:
  - name: staging
  - name: prod
    exclude: [apps/debug]
