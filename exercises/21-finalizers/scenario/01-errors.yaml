apiVersion: v1
kind: ConfigMap
metadata:
  name: menu-copy
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: menu-far
  namespace: far
