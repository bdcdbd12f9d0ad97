{{- if (.Values.server).enabled }}
{{- $server := .Values.server }}
{{- $image := print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) }}
{{- with .Values.image.digest }}{{ $image = print $image "@" . }}{{ end }}
{{- $text := printf "%s---\n%s---\n%s" (.Files.Get "base/server-roles.yaml") (.Files.Get "base/server-rbac.yaml") (.Files.Get "base/server.yaml") }}
{{- $text = $text | replace "namespace: argocd" (printf "namespace: %q" .Release.Namespace) | replace "name: flotilla-argocd" (print "name: flotilla-" .Release.Namespace) }}
{{- range splitList "\n---\n" $text }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "Deployment" }}
{{- $template := $object.spec.template }}
{{- $pod := $template.spec }}
{{- $container := first $pod.containers }}
{{- $_ := set $container "image" $image }}
{{- with $.Values.image.pullPolicy }}{{ $_ = set $container "imagePullPolicy" . }}{{ end }}
{{- with $.Values.imagePullSecrets }}{{ $_ = set $pod "imagePullSecrets" . }}{{ end }}
{{- $_ = set $container "resources" $server.resources }}
{{- with $server.extraArgs }}{{ $_ = set $container "args" (concat $container.args .) }}{{ end }}
{{- with $server.extraEnv }}{{ $_ = set $container "env" (concat $container.env .) }}{{ end }}
{{- with $server.podLabels }}{{ $_ = set $template.metadata "labels" (merge $template.metadata.labels .) }}{{ end }}
{{- with $server.podAnnotations }}{{ $_ = set $template.metadata "annotations" . }}{{ end }}
{{- range $field := list "nodeSelector" "priorityClassName" "tolerations" }}
{{- with get $.Values $field }}{{ $_ = set $pod $field . }}{{ end }}
{{- end }}
{{- with $.Values.podSecurityContext }}{{ $_ = set $pod "securityContext" (mergeOverwrite $pod.securityContext .) }}{{ end }}
{{- else if and (eq $object.kind "ServiceAccount") $server.serviceAccount.annotations }}
{{- $_ := set $object.metadata "annotations" $server.serviceAccount.annotations }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
