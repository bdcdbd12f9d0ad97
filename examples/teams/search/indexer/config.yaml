apiVersion: v1
kind: ConfigMap
metadata:
  name: indexer
data:
  language: en
