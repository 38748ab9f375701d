apiVersion: lab.example/v1
kind: Bulletin
metadata:
  name: news
status:
  observedGeneration: 2
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    lab.example/bulletin: news
data:
  text: sun
