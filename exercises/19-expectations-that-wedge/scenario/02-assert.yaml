apiVersion: lab.example/v1
kind: Pool
metadata:
  name: web
status:
  replicas: 2
