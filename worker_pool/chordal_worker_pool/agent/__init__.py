"""A worker that is a model with tools."""
