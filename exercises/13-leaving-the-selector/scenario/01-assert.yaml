apiVersion: v1
kind: ConfigMap
metadata:
  name: menu-copy
  labels:
    lab.example/mirror: menu
data:
  text: soup
