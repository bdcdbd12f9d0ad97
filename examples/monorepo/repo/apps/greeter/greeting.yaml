apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  text: Hello
