"""The way that every call takes: budgets, rate limits, retries and fallbacks."""
