apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
status:
  replicas: 1
  readyReplicas: 1
