"""What supervisors and workers both stand on."""
