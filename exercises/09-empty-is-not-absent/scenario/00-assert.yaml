apiVersion: v1
kind: ConfigMap
metadata:
  name: menu-copy
data:
  text: soup
