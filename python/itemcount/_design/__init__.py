"""A survey that has not been run: the truth in each group, and the fieldwork."""
