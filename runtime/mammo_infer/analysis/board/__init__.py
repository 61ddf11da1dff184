"""`mammo-infer --benchmark`: how fast this computer is, and whether it gives the right answer."""
