# A chart, a Kustomize overlay and a plain folder. The overlay's base is no app.
apiVersion: flotilla.dev/v1alpha1
kind: AppsSource
metadata:
  name: monorepo
  namespace: argocd
spec:
  repoURL: https://github.com/flotilla-cd/flotilla.git
  path: examples/monorepo/repo
  namePrefix: mono-
