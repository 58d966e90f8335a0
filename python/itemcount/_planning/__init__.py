"""What a survey will be able to say, and what it will cost."""
