apiVersion: hunt.lab.example/v1
kind: Notice
metadata:
  name: holiday
spec:
  text: Closed on Monday
  audience: staff
  signature: The office
