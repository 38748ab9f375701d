apiVersion: batch/v1
kind: Job
metadata:
  name: once
status:
  succeeded: 1
