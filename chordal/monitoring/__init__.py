"""Flower, and metrics for Prometheus."""
