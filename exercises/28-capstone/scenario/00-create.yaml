apiVersion: v1
kind: Namespace
metadata:
  name: public
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: posts
data:
  text: hello
---
apiVersion: lab.example/v1
kind: Site
metadata:
  name: blog
spec:
  replicas: 2
  content: posts
