"""The pages of requests: the queue, one request, and several that are decided together."""
