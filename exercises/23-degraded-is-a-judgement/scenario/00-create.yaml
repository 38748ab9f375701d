apiVersion: lab.example/v1
kind: Agent
metadata:
  name: logs
spec:
  image: agent:1
