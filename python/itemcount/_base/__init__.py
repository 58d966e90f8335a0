"""What every layer uses: errors, checks, labels, progress and the core's arguments."""
