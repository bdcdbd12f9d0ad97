{{- /* flotilla.fitDeployment changes .deployment in place, and prints nothing. */ -}}
{{- define "flotilla.fitDeployment" }}
{{- $values := .Values }}
{{- $template := .deployment.spec.template }}
{{- $pod := $template.spec }}
{{- $controller := first $pod.containers }}
{{- $_ := set .deployment.spec "replicas" $values.replicas }}

{{- $image := print $values.image.repository ":" ($values.image.tag | default .Chart.AppVersion) }}
{{- with $values.image.digest }}{{ $image = print $image "@" . }}{{ end }}
{{- range $container := concat $pod.initContainers $pod.containers }}
{{- $_ = set $container "image" $image }}
{{- with $values.image.pullPolicy }}{{ $_ = set $container "imagePullPolicy" . }}{{ end }}
{{- /* A quota or a class of service looks at every container. The copy ends before the controller starts, so this reserves nothing more. */}}
{{- $_ = set $container "resources" $values.resources }}
{{- end }}

{{- $served := list }}
{{- with $values.applicationNamespaces }}{{ $served = list (print "--application-namespaces=" (join "," .)) }}{{ end }}
{{- $_ = set $controller "args" (concat (list (first $controller.args)) $served (rest $controller.args) ($values.extraArgs | default list)) }}
{{- with $values.extraEnv }}{{ $_ = set $controller "env" (concat $controller.env .) }}{{ end }}
{{- with $values.extraEnvFrom }}{{ $_ = set $controller "envFrom" . }}{{ end }}
{{- with $values.extraVolumeMounts }}{{ $_ = set $controller "volumeMounts" (concat $controller.volumeMounts .) }}{{ end }}

{{- include "flotilla.refuseTokens" $values }}
{{- with $values.extraVolumes }}{{ $_ = set $pod "volumes" (concat $pod.volumes .) }}{{ end }}
{{- with $values.extraContainers }}{{ $_ = set $pod "containers" (concat $pod.containers .) }}{{ end }}
{{- with $values.extraInitContainers }}{{ $_ = set $pod "initContainers" (concat $pod.initContainers .) }}{{ end }}

{{- range $field := list "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
{{- with get $values $field }}{{ $_ = set $pod $field . }}{{ end }}
{{- end }}
{{- with $values.podSecurityContext }}{{ $_ = set $pod "securityContext" (mergeOverwrite $pod.securityContext .) }}{{ end }}
{{- with $values.podLabels }}{{ $_ = set $template.metadata "labels" (merge $template.metadata.labels .) }}{{ end }}
{{- with $values.podAnnotations }}{{ $_ = set $template.metadata "annotations" (merge $template.metadata.annotations .) }}{{ end }}
{{- end }}

{{- /* Every token that is projected into a pod is one of the pod's own ServiceAccount, whichever container mounts it. */ -}}
{{- define "flotilla.refuseTokens" }}
{{- $tokens := list "controller-token" }}
{{- range $volume := .extraVolumes }}
{{- range dig "projected" "sources" list $volume }}
{{- /* The API server refuses a token for another audience, such as Vault. */}}
{{- if and (hasKey . "serviceAccountToken") (not (dig "serviceAccountToken" "audience" "" .)) }}{{ $tokens = append $tokens $volume.name }}{{ end }}
{{- end }}
{{- end }}
{{- range $container := concat (.extraContainers | default list) (.extraInitContainers | default list) }}
{{- range $container.volumeMounts }}
{{- if has .name $tokens }}
{{- fail (printf "container %s mounts %s, which holds the controller's token: give the token an audience, or mount that of another ServiceAccount from a Secret" $container.name .name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
