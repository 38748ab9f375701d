apiVersion: v1
kind: ConfigMap
metadata:
  name: lunch
data:
  text: soup
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: dinner
data:
  text: stew
---
apiVersion: lab.example/v1
kind: Mirror
metadata:
  name: menu
spec:
  source: lunch
