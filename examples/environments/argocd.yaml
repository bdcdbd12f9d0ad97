# One chart, deployed once for each file under envs/.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: shop
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
  - git:
      repoURL: https://github.com/flotilla-cd/flotilla.git
      revision: HEAD
      files:
      - path: examples/environments/envs/*.yaml
  template:
    metadata:
      name: 'shop-{{.environment}}'
    spec:
      project: default
      source:
        repoURL: https://github.com/flotilla-cd/flotilla.git
        targetRevision: HEAD
        path: examples/environments/chart
        helm:
          parameters:
          - {name: replicas, value: '{{.replicas}}'}
      destination:
        name: '{{.cluster}}'
        namespace: 'shop-{{.environment}}'
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
