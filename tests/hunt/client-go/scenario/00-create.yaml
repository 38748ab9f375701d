apiVersion: v1
kind: ConfigMap
metadata:
  name: red
  labels:
    hunt.example/team: "true"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: blue
  labels:
    hunt.example/team: "true"
