"""What a team file may say."""
