image:
  repository: flotilla
  # By default the chart's appVersion.
  tag: ""
# A second replica stands by.
replicas: 1
# Other namespaces to serve, as globs or /regular expressions/.
applicationNamespaces: []
# More flags for `flotilla controller`.
extraArgs: []
resources:
  requests: {cpu: 250m, memory: 512Mi}
