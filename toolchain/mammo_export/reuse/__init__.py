"""What a run takes over from an earlier bundle."""
