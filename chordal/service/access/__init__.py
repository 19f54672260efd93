"""Tokens, and what each may do and see."""
