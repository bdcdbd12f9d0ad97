apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The namespace is not listed, so that deleting this leaves your Secrets alone.
namespace: argocd
resources:
- crd/argoproj.io_applications.yaml
- crd/argoproj.io_applicationsets.yaml
- crd/argoproj.io_appprojects.yaml
- crd/flotilla.dev_appssources.yaml
- rbac/rbac.yaml
- controller/controller.yaml
images:
- {name: flotilla, newName: flotilla, newTag: dev}
