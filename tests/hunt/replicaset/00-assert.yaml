apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web
status:
  replicas: 2
  readyReplicas: 2
