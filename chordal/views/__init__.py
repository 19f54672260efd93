"""What a job did, as data that the terminal and the report both show."""
