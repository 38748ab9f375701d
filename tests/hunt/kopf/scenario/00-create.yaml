apiVersion: hunt.example/v1
kind: Errand
metadata:
  name: shop
spec:
  image: shop
