apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
status:
  replicas: 2
  readyReplicas: 2
