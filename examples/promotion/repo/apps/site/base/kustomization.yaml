resources: [web.yaml]
labels:
- pairs: {app: web}
  includeSelectors: true
