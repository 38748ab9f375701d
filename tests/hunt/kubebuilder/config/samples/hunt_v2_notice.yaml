apiVersion: hunt.lab.example/v2
kind: Notice
metadata:
  name: drill
spec:
  content:
    text: Fire drill at 10
    copies: 2
    signature: The caretaker
