shop: {name: corner}
