apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
status:
  replicas: 2
  readyReplicas: 2
