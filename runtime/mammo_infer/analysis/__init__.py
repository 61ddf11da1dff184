"""From an image to its result."""
