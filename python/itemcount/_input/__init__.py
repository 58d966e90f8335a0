"""Files, frames and arrays to clean columns. Nothing here knows what a survey is."""
