resources: [../../base]
patches:
- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: checkout}, data: {payments: live}}'
