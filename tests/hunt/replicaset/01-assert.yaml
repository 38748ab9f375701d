apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web
status:
  replicas: 1
  readyReplicas: 1
