apiVersion: lab.example/v1
kind: Bulletin
metadata:
  name: news
status:
  observedGeneration: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    lab.example/bulletin: news
data:
  text: rain
