resources: [../../base]
nameSuffix: -prod
patches:
- target: {name: cluster}
  patch: |
    - {op: replace, path: /spec/source/path, value: examples/platform/cluster/overlays/prod}
- target: {name: team-orders}
  patch: |
    - {op: replace, path: /spec/source/path, value: examples/platform/teams/orders/overlays/prod}
