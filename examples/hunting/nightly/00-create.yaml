apiVersion: lesson.example/v1
kind: Backup
metadata:
  name: nightly
spec:
  database: orders
