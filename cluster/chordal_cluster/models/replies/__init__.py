"""Reads tool calls and JSON as models write them."""
