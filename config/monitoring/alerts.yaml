# Prometheus rules. The chart makes a PrometheusRule of them, with prometheusRule.enabled.
# They use "without" and not "by", so that they keep the labels that your Prometheus adds or renames.
groups:
- name: flotilla
  rules:
  - alert: FlotillaHasNoLeader
    expr: absent(flotilla_leader)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No replica leads. Look at the pods, and at the Lease flotilla.
  - alert: FlotillaAppIsNotSynced
    # Each retry changes these labels, and would start the wait again.
    expr: max without (sync_status, health_status, operation) (argocd_app_info{autosync_enabled="true", sync_status!="Synced"})
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.name }} has not been Synced for 30 minutes. Look at its conditions."
  - alert: FlotillaAppIsDegraded
    expr: max without (sync_status, operation) (argocd_app_info{health_status="Degraded"})
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.name }} is Degraded."
  - alert: FlotillaSyncFailed
    # An app's first failure starts a series at 1, which increase does not see.
    expr: |
      increase(argocd_app_sync_total{phase=~"Failed|Error", dry_run="false"}[10m]) > 0
      or (argocd_app_sync_total{phase=~"Failed|Error", dry_run="false"} unless last_over_time(argocd_app_sync_total[1h] offset 10m))
    labels: {severity: warning}
    annotations:
      summary: "A sync of {{ $labels.name }} has failed. Look at its status.operationState."
  - alert: FlotillaDeletionIsHeld
    expr: flotilla_deletion_held == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.kind }} {{ $labels.name }} holds a deletion. Its condition DeletionHeld says how to release it."
  - alert: FlotillaParentIsFailing
    expr: flotilla_parent_failing == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.kind }} {{ $labels.name }} cannot generate all its apps. Look at its condition ErrorOccurred."
  - alert: FlotillaCannotReachARepository
    # With polls turned off, or far apart, age alone is no fault.
    expr: flotilla_repository_fetch_age_seconds > 15 * 60 and flotilla_repository_fetch_failures > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.repo }} cannot be fetched. Its apps give the cause in their conditions."
  - alert: FlotillaCannotReachACluster
    expr: min without (k8s_version) (argocd_cluster_connection_status) == 0
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.server }} cannot be watched. Its apps give the cause in their conditions."
  - alert: FlotillaIsFallingBehind
    expr: histogram_quantile(0.95, sum by (le) (rate(workqueue_queue_duration_seconds_bucket{name="application"}[10m]))) > 60
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Apps wait more than a minute for their turn. Look at the API server's latency, and at the controller's processor time.
  - alert: FlotillaNotificationsAreStuck
    expr: flotilla_notifications_queued > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Notifications have been waiting for 30 minutes. Their apps give the cause in the condition NotificationWarning.
