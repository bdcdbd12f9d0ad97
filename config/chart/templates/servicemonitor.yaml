{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: flotilla
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "app.kubernetes.io/name" "flotilla") (.Values.serviceMonitor.labels | default dict) | toJson }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: flotilla}
  endpoints:
  - port: metrics
    {{- with .Values.serviceMonitor.interval }}
    interval: {{ . | quote }}
    {{- end }}
{{- end }}
