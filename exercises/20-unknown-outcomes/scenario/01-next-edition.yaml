apiVersion: lab.example/v1
kind: Bulletin
metadata:
  name: news
spec:
  source: tuesday
