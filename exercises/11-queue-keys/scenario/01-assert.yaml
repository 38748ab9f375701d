apiVersion: v1
kind: ConfigMap
metadata:
  name: a-copy
data:
  value: two
