# Prometheus rules. For the Prometheus operator, make this the spec of a PrometheusRule.
groups:
- name: flotilla
  rules:
  - alert: FlotillaHasNoLeader
    expr: absent(flotilla_applications)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No replica reports any Application. Look at the pods, and at the Lease flotilla.
  - alert: FlotillaAppIsNotSynced
    expr: argocd_app_info{autosync_enabled="true", sync_status!="Synced"} == 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.name }} has been {{ $labels.sync_status }} for 30 minutes. Look at its conditions."
  - alert: FlotillaAppIsDegraded
    expr: argocd_app_info{health_status="Degraded"} == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.name }} is Degraded."
  - alert: FlotillaCannotReachARepository
    expr: sum(rate(flotilla_source_listings_total{result="error"}[10m])) > 0
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: A repository keeps failing. Its apps name it in their conditions.
  - alert: FlotillaIsFallingBehind
    expr: histogram_quantile(0.95, sum by (le) (rate(workqueue_queue_duration_seconds_bucket{name="application"}[10m]))) > 60
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Apps wait more than a minute for their turn. Look at the API server's latency, and at the controller's processor time.
