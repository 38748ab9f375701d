apiVersion: v1
kind: ConfigMap
metadata:
  name: blog-page
  namespace: public
data:
  text: goodbye
