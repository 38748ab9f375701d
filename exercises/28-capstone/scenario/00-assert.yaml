apiVersion: v1
kind: ConfigMap
metadata:
  name: blog-page
  namespace: public
data:
  text: hello
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    lab.example/site: blog
