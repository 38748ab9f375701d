apiVersion: lesson.example/v1
kind: Lamp
metadata:
  name: desk
spec:
  brightness: 40
