apiVersion: v1
kind: ConfigMap
metadata:
  name: a-copy
data:
  value: one
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: b-copy
data:
  value: one
