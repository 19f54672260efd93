"""The pages that list, start and show jobs."""
