resources: [../../base]
nameSuffix: -prod
patches:
- target: {name: checkout}
  patch: |
    - {op: replace, path: /spec/source/path, value: examples/platform/services/checkout/overlays/prod}
    - {op: replace, path: /spec/destination/namespace, value: orders-prod}
