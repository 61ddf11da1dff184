"""Hand-crafted features of a lesion: its texture, its histogram and its outline."""
