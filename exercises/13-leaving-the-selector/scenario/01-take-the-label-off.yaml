apiVersion: v1
kind: ConfigMap
metadata:
  name: menu-copy
  labels:
    lab.example/mirror: null
data:
  text: spoilt
