"""Answers, surveys and the frames and files they come from."""
