apiVersion: v1
kind: ConfigMap
metadata:
  name: blog-page
  namespace: public
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    lab.example/site: blog
