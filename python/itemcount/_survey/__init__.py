"""A survey that has been run: its respondents, how they were sampled, and their screening."""
