rule_files: [../../../config/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
- name: a change of leader passes, and a lasting lack of one does not
  interval: 1m
  input_series:
  - {series: 'flotilla_leader{pod="a"}', values: 1x5 stale}
  - {series: 'flotilla_leader{pod="b"}', values: _x8 1x20 stale}
  alert_rule_test:
  - {eval_time: 20m, alertname: FlotillaHasNoLeader, exp_alerts: []}
  - eval_time: 45m
    alertname: FlotillaHasNoLeader
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: "No replica leads. Look at the pods, and at the Lease flotilla."}

- name: a retry does not start the wait again, and manual and synced apps are left alone
  interval: 1m
  input_series:
  - {series: 'argocd_app_info{name="cart", autosync_enabled="true", sync_status="OutOfSync", health_status="Degraded"}', values: 1x9 stale}
  - series: 'argocd_app_info{name="cart", autosync_enabled="true", sync_status="OutOfSync", health_status="Degraded", operation="sync"}'
    values: _x10 1x30
  - {series: 'argocd_app_info{name="manual", autosync_enabled="false", sync_status="OutOfSync", health_status="Healthy"}', values: 1x40}
  - {series: 'argocd_app_info{name="fine", autosync_enabled="true", sync_status="Synced", health_status="Progressing"}', values: 1x40}
  alert_rule_test:
  - {eval_time: 29m, alertname: FlotillaAppIsNotSynced, exp_alerts: []}
  - eval_time: 31m
    alertname: FlotillaAppIsNotSynced
    exp_alerts:
    - exp_labels: {severity: warning, name: cart, autosync_enabled: "true"}
      exp_annotations: {summary: cart has not been Synced for 30 minutes. Look at its conditions.}
  - {eval_time: 14m, alertname: FlotillaAppIsDegraded, exp_alerts: []}
  - eval_time: 16m
    alertname: FlotillaAppIsDegraded
    exp_alerts:
    - exp_labels: {severity: warning, name: cart, autosync_enabled: "true", health_status: Degraded}
      exp_annotations: {summary: cart is Degraded.}

- name: the first failure and a later one fire, but not a dry run, a success or a gap in the scrapes
  interval: 1m
  input_series:
  - {series: 'argocd_app_sync_total{name="cart", phase="Failed", dry_run="false"}', values: _x5 1x14 stale _x4 1x24 2x20}
  - {series: 'argocd_app_sync_total{name="cart", phase="Failed", dry_run="true"}', values: 1+1x70}
  - {series: 'argocd_app_sync_total{name="cart", phase="Succeeded", dry_run="false"}', values: 1+1x70}
  alert_rule_test:
  - eval_time: 6m
    alertname: FlotillaSyncFailed
    exp_alerts: &failed
    - exp_labels: {severity: warning, name: cart, phase: Failed, dry_run: "false"}
      exp_annotations: {summary: A sync of cart has failed. Look at its status.operationState.}
  - {eval_time: 18m, alertname: FlotillaSyncFailed, exp_alerts: []}
  - {eval_time: 32m, alertname: FlotillaSyncFailed, exp_alerts: []}
  - {eval_time: 52m, alertname: FlotillaSyncFailed, exp_alerts: *failed}
  - {eval_time: 65m, alertname: FlotillaSyncFailed, exp_alerts: []}

- name: a hold or a failure that ends soon passes
  interval: 1m
  input_series:
  - {series: 'flotilla_deletion_held{kind="ApplicationSet", name="fleet"}', values: 1x20}
  - {series: 'flotilla_deletion_held{kind="Application", name="approved"}', values: 1x10 stale}
  - {series: 'flotilla_parent_failing{kind="AppsSource", name="shop"}', values: 1x20}
  - {series: 'flotilla_parent_failing{kind="ApplicationSet", name="mended"}', values: 1x10 0x10}
  alert_rule_test:
  - {eval_time: 14m, alertname: FlotillaDeletionIsHeld, exp_alerts: []}
  - eval_time: 16m
    alertname: FlotillaDeletionIsHeld
    exp_alerts:
    - exp_labels: {severity: warning, kind: ApplicationSet, name: fleet}
      exp_annotations: {summary: ApplicationSet fleet holds a deletion. Its condition DeletionHeld says how to release it.}
  - {eval_time: 14m, alertname: FlotillaParentIsFailing, exp_alerts: []}
  - eval_time: 16m
    alertname: FlotillaParentIsFailing
    exp_alerts:
    - exp_labels: {severity: warning, kind: AppsSource, name: shop}
      exp_annotations: {summary: AppsSource shop cannot generate all its apps. Look at its condition ErrorOccurred.}

- name: a repository that is not polled is old, but does not fail
  interval: 1m
  input_series:
  - {series: 'flotilla_repository_fetch_age_seconds{repo="down"}', values: 0+60x30}
  - {series: 'flotilla_repository_fetch_failures{repo="down"}', values: 0+1x30}
  - {series: 'flotilla_repository_fetch_age_seconds{repo="unpolled"}', values: 0+60x30}
  - {series: 'flotilla_repository_fetch_failures{repo="unpolled"}', values: 0x30}
  alert_rule_test:
  - {eval_time: 19m, alertname: FlotillaCannotReachARepository, exp_alerts: []}
  - eval_time: 22m
    alertname: FlotillaCannotReachARepository
    exp_alerts:
    - exp_labels: {severity: warning, repo: down}
      exp_annotations: {summary: down cannot be fetched. Its apps give the cause in their conditions.}

- name: a cluster that is back soon passes
  interval: 1m
  input_series:
  - {series: 'argocd_cluster_connection_status{server="down", k8s_version="v1.34.3"}', values: 0x20}
  - {series: 'argocd_cluster_connection_status{server="back", k8s_version="v1.34.3"}', values: 0x5 1x15}
  alert_rule_test:
  - {eval_time: 9m, alertname: FlotillaCannotReachACluster, exp_alerts: []}
  - eval_time: 11m
    alertname: FlotillaCannotReachACluster
    exp_alerts:
    - exp_labels: {severity: critical, server: down}
      exp_annotations: {summary: down cannot be watched. Its apps give the cause in their conditions.}

- name: apps get their turn at once for an hour, and then no more
  interval: 1m
  input_series:
  - {series: 'workqueue_queue_duration_seconds_bucket{name="application", le="10"}', values: 0+10x60 600x60}
  - {series: 'workqueue_queue_duration_seconds_bucket{name="application", le="100"}', values: 0+10x120}
  - {series: 'workqueue_queue_duration_seconds_bucket{name="application", le="+Inf"}', values: 0+10x120}
  alert_rule_test:
  - {eval_time: 60m, alertname: FlotillaIsFallingBehind, exp_alerts: []}
  - eval_time: 100m
    alertname: FlotillaIsFallingBehind
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Apps wait more than a minute for their turn. Look at the API server's latency, and at the controller's processor time.

- name: a queue that empties passes
  interval: 1m
  input_series:
  - {series: 'flotilla_notifications_queued{service="slack"}', values: 3x40}
  - {series: 'flotilla_notifications_queued{service="email"}', values: 3x20 0 3x20}
  alert_rule_test:
  - {eval_time: 29m, alertname: FlotillaNotificationsAreStuck, exp_alerts: []}
  - eval_time: 35m
    alertname: FlotillaNotificationsAreStuck
    exp_alerts:
    - exp_labels: {severity: warning, service: slack}
      exp_annotations:
        summary: Notifications have been waiting for 30 minutes. Their apps give the cause in the condition NotificationWarning.
