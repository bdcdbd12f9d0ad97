# Each team has a folder, a set that finds its apps, and a project that keeps them in its namespace.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: payments
  namespace: argocd
spec:
  sourceRepos: [https://github.com/flotilla-cd/flotilla.git]
  destinations:
  - {server: https://kubernetes.default.svc, namespace: payments}
  clusterResourceWhitelist:
  - {group: "", kind: Namespace, name: payments}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: payments
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
  - git:
      repoURL: https://github.com/flotilla-cd/flotilla.git
      revision: HEAD
      directories:
      - path: examples/teams/payments/*
  template:
    metadata:
      name: 'payments-{{.path.basename}}'
    spec:
      project: payments
      source:
        repoURL: https://github.com/flotilla-cd/flotilla.git
        targetRevision: HEAD
        path: '{{.path.path}}'
      destination:
        server: https://kubernetes.default.svc
        namespace: payments
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: search
  namespace: argocd
spec:
  sourceRepos: [https://github.com/flotilla-cd/flotilla.git]
  destinations:
  - {server: https://kubernetes.default.svc, namespace: search}
  clusterResourceWhitelist:
  - {group: "", kind: Namespace, name: search}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: search
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
  - git:
      repoURL: https://github.com/flotilla-cd/flotilla.git
      revision: HEAD
      directories:
      - path: examples/teams/search/*
  template:
    metadata:
      name: 'search-{{.path.basename}}'
    spec:
      project: search
      source:
        repoURL: https://github.com/flotilla-cd/flotilla.git
        targetRevision: HEAD
        path: '{{.path.path}}'
      destination:
        server: https://kubernetes.default.svc
        namespace: search
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
