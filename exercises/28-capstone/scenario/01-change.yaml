apiVersion: v1
kind: ConfigMap
metadata:
  name: posts
data:
  text: goodbye
---
apiVersion: lab.example/v1
kind: Site
metadata:
  name: blog
spec:
  replicas: 1
  content: posts
