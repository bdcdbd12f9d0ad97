{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flotilla
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: flotilla}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable | toJson }}
  # A pod whose sidecar keeps crashing must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: flotilla}
{{- end }}
