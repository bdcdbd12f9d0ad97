apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The shared dashboard. Use it beside the folder above, once argocd-cm has oidc.config.
namespace: argocd
resources:
- roles.yaml
- rbac.yaml
- server.yaml
images:
- {name: flotilla, newName: flotilla, newTag: dev}
