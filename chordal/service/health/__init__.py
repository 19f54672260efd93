"""How Redis, the queues and the models are doing."""
