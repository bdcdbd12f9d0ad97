{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: flotilla
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "app.kubernetes.io/name" "flotilla") (.Values.prometheusRule.labels | default dict) | toJson }}
spec: {{ .Files.Get "base/alerts.yaml" | fromYaml | toJson }}
{{- end }}
