apiVersion: v1
kind: ConfigMap
metadata:
  name: ledger
data:
  retention: 10y
