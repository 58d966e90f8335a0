"""What observed and planned surveys share: layouts, neutral questions, families and counts."""
