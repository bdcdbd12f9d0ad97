{{- /* base/ links to the Kustomize base, so that the two cannot drift apart. */ -}}
{{- $text := printf "%s---\n%s" (.Files.Get "base/rbac.yaml") (.Files.Get "base/controller.yaml") }}
{{- $text = $text | replace "namespace: argocd" (printf "namespace: %q" .Release.Namespace) | replace "name: flotilla-argocd" (print "name: flotilla-" .Release.Namespace) }}
{{- range splitList "\n---\n" $text }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "Deployment" }}
{{- $container := first $object.spec.template.spec.containers }}
{{- $_ := set $object.spec "replicas" $.Values.replicas }}
{{- $_ = set $container "image" (print $.Values.image.repository ":" ($.Values.image.tag | default $.Chart.AppVersion)) }}
{{- $_ = set $container "resources" $.Values.resources }}
{{- $served := list }}
{{- with $.Values.applicationNamespaces }}{{ $served = list (print "--application-namespaces=" (join "," .)) }}{{ end }}
{{- $_ = set $container "args" (concat (list (first $container.args)) $served (rest $container.args) $.Values.extraArgs) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
