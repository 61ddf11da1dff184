"""`mammo-export`."""
