apiVersion: lab.example/v1
kind: Mirror
metadata:
  name: motd
spec:
  source: greeting
