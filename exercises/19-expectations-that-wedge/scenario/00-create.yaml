apiVersion: lab.example/v1
kind: Pool
metadata:
  name: web
spec:
  replicas: 2
