"""What one survey says."""
