resources: [../../base]
nameSuffix: -staging
patches:
- target: {name: checkout}
  patch: |
    - {op: replace, path: /spec/source/path, value: examples/platform/services/checkout/overlays/staging}
    - {op: replace, path: /spec/destination/namespace, value: orders-staging}
