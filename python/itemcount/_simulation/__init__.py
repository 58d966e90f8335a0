"""What many simulated surveys say."""
