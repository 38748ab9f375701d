apiVersion: v1
kind: ConfigMap
metadata:
  name: monday
data:
  text: rain
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tuesday
data:
  text: sun
---
apiVersion: lab.example/v1
kind: Bulletin
metadata:
  name: news
spec:
  source: monday
