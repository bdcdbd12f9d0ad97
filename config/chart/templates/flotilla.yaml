{{- /* base/ links to the Kustomize base, so that the two cannot drift apart. */ -}}
{{- $text := printf "%s---\n%s" (.Files.Get "base/rbac.yaml") (.Files.Get "base/controller.yaml") }}
{{- $text = $text | replace "namespace: argocd" (printf "namespace: %q" .Release.Namespace) | replace "name: flotilla-argocd" (print "name: flotilla-" .Release.Namespace) }}
{{- range splitList "\n---\n" $text }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "Deployment" }}
{{- include "flotilla.fitDeployment" (dict "deployment" $object "Values" $.Values "Chart" $.Chart) }}
{{- else if and (eq $object.kind "ServiceAccount") $.Values.serviceAccount.annotations }}
{{- $_ := set $object.metadata "annotations" $.Values.serviceAccount.annotations }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
