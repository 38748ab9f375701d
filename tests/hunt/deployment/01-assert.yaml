apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
status:
  observedGeneration: 2
  replicas: 2
  updatedReplicas: 2
  readyReplicas: 2
