"""Tables as people lay them out, in CSV files and on sheets."""
