"""Backs a whole cluster up to a folder or a bucket, and restores it from there."""
