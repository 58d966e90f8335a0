"""Planning a survey: its power, sample size, cost and privacy."""
