"""The way to a model: its settings, price, client and gateway."""
