image:
  repository: flotilla
  # By default the chart's appVersion.
  tag: ""
  # Such as sha256:…
  digest: ""
  pullPolicy: ""
# Such as [{name: registry-login}].
imagePullSecrets: []

# Replicas share the destination clusters, and take over from each other.
replicas: 1
# Other namespaces to serve, as globs or /regular expressions/.
applicationNamespaces: []
resources:
  requests: {cpu: 250m, memory: 512Mi}

# These are added to the controller's container.
extraArgs: []
extraEnv: []
extraEnvFrom: []
extraVolumeMounts: []

# These are added to the pod. A plugin's sidecar goes under extraContainers.
extraContainers: []
extraInitContainers: []
extraVolumes: []
podLabels: {}
podAnnotations: {}
podSecurityContext: {}

serviceAccount:
  annotations: {}

# These are the pod's fields of the same name.
affinity: {}
nodeSelector: {}
priorityClassName: ""
tolerations: []
topologySpreadConstraints: []

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# It needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  # Those by which your Prometheus selects its monitors.
  labels: {}
  interval: ""

# The alerts of config/monitoring. It needs the Prometheus Operator's CRDs too.
prometheusRule:
  enabled: false
  # Those by which your Prometheus selects its rules.
  labels: {}

# The shared dashboard. It does not start until argocd-cm has oidc.config: see docs/sign-in.md.
# Its pod shares the image, nodeSelector, tolerations, priorityClassName and podSecurityContext above.
server:
  enabled: false
  extraArgs: []
  extraEnv: []
  podLabels: {}
  podAnnotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # To show apps in a cloud's clusters or repositories, it needs the same identity as the controller.
  serviceAccount:
    annotations: {}
