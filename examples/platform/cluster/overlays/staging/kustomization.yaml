resources: [../../base]
nameSuffix: -staging
patches:
- target: {name: cluster}
  patch: |
    - {op: replace, path: /spec/source/path, value: examples/platform/cluster/overlays/staging}
- target: {name: team-orders}
  patch: |
    - {op: replace, path: /spec/source/path, value: examples/platform/teams/orders/overlays/staging}
