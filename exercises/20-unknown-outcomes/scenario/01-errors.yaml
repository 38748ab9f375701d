apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    lab.example/bulletin: news
data:
  text: rain
