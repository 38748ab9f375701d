apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  labels:
    lab.example/input: "true"
data:
  value: one
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: b
  labels:
    lab.example/input: "true"
data:
  value: one
