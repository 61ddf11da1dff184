"""Speed, memory and size, against peers in the same run. See docs/speed.md."""
