"""What a survey is: its layout, its neutral questions, its sampling and its answers."""
