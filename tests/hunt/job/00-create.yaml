apiVersion: batch/v1
kind: Job
metadata:
  name: once
spec:
  completions: 1
  template:
    metadata:
      labels:
        app: web
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: work
