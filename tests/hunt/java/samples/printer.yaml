apiVersion: hunt.lab.example/v1
kind: Ticket
metadata:
  name: printer
spec:
  subject: Out of paper
