apiVersion: v1
kind: ConfigMap
metadata:
  name: menu-copy
data:
  text: soup
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: menu-far
  namespace: far
data:
  text: soup
